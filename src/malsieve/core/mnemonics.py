"""One spelling for instruction names, whether they come from our disassembler, IDA or objdump.

Where one source cannot tell two instructions apart (`movsd`, `movq`, `int`), all sources merge them.
"""

import re
from functools import lru_cache

_CONDITIONS = {
    "z": "e", "nz": "ne", "c": "b", "nae": "b", "nc": "ae", "nb": "ae", "na": "be", "nbe": "a",
    "nge": "l", "nl": "ge", "ng": "le", "nle": "g", "pe": "p", "po": "np",
}  # fmt: skip

# The canonical name, and a pattern for all its other spellings.
_SPELLINGS = {
    "mov": "movabs[bwlq]?",
    "movzx": "movz[bw][wlq]",
    "movsx": "movs[bwl][wlq]|movsxd",
    "ret": "retn[wq]?",
    "retf": "lret[wlq]?|retf[wq]",
    "jmp": "ljmp[wlq]?",
    "call": "lcall[wlq]?",
    "shl": "sal[bwlq]?",
    "jecxz": "jr?cxz",
    "loope": "loopz|loop[wd]e",
    "loopne": "loopnz|loop[wd]ne",
    "rep": "rep[ez]",
    "repne": "repnz",
    "cbw": "cbtw",
    "cwde": "cwtl",
    "cdqe": "cltq",
    "cwd": "cwtd",
    "cdq": "cltd",
    "cqo": "cqto",
    "int": "int3",
    "int1": "icebp",
    "salc": "setalc",
    "nop": "f?wait",  # a listing folds it into the instruction that follows
    **{f"fn{name}": f"f{name}" for name in ("stsw", "stcw", "stenv", "save", "init", "clex")},
    "xlat": "xlatb",
    "pclmulqdq": "pclmul[lh]q[lh]qdq",
    # AT&T syntax swaps these with their reversed forms.
    "fsub": "fsubr[sl]?",
    "fsubp": "fsubrp",
    "fdiv": "fdivr[sl]?",
    "fdivp": "fdivrp",
    "b.hs": r"b\.cs",
    "b.lo": r"b\.cc",
}
# Names that may carry an operand size, or a comparison, which is dropped.
_DECORATED = re.compile(
    r"(movs|cmps|stos|lods|scas|ins|outs|pusha|popa|pushf|popf|iret)[bwdlq]"
    r"|(mov|add|adc|sub|sbb|and|or|xor|cmp|test|inc|dec|neg|not|i?mul|i?div|push|pop|call|jmp|ret|leave|enter"
    r"|lea|nop|sh[lr]d?|sar|r[oc][lr]|bt[src]?|xchg|xadd|cmpxchg|loop|in|out|crc32|v?cvtsi2s[sd])[bwlq]"
    r"|(fi?(?:ld|stp?|sttp|add|subr?|mul|divr?|comp?))(?:[slt]|ll)"
)
_COMPARISON = re.compile(r"(v?cmp)(?:n?(?:eq|l[te]|g[te])|(?:un)?ord)(?:_[a-z]+)?([ps][sd])")
_CONDITIONAL = re.compile(rf"(j|set|cmov)({'|'.join(_CONDITIONS)})")


@lru_cache(maxsize=1 << 14)
def spell(word: str) -> str:
    """The canonical name. A word that is no mnemonic, such as an API's name, only loses its case."""
    word = _COMPARISON.sub(r"\1\2", word.lower())
    for name, others in _SPELLINGS.items():
        if re.fullmatch(others, word):
            return name
    if found := _CONDITIONAL.fullmatch(word):
        return found[1] + _CONDITIONS[found[2]]
    if found := _DECORATED.fullmatch(word):
        return "".join(found.groups(""))
    return word
