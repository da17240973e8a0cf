"""What the live Scanner notices."""

import os

import pytest

from malsieve import MalsieveError, Scanner
from malsieve.server.updates import LiveScanner

RULE = 'rule {} {{ strings: $a = "marker" condition: $a }}'


def found(live):
    return sorted(evidence.name for evidence in live.scanner.scan(b"a marker").evidence)


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_rules_behind_a_link_or_an_include_are_watched(home, tmp_path):
    (rules := tmp_path / "rules").mkdir()
    (linked := tmp_path / "linked.yar").write_text(RULE.format("Linked"))
    (included := tmp_path / "included.yar").write_text(RULE.format("Included"))
    (rules / "link.yar").symlink_to(linked)
    (rules / "index.yar").write_text('include "../included.yar"')
    live = LiveScanner(lambda models: Scanner(rules=rules, jobs=1), home, [rules], [])

    included.write_text(RULE.format("Included2"))
    live.update()
    assert found(live) == ["Included2", "Linked"]
    assert live.is_current
    linked.write_text(RULE.format("Linked2"))
    assert not live.is_current

    live._make = lambda models: 1 / 0
    with pytest.raises(MalsieveError, match="division"):
        live.update()
    assert found(live) == ["Included2", "Linked"]
    live.scanner.close()
