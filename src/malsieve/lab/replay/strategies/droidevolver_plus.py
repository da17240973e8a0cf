"""DroidEvolver with the changes that keep it from poisoning itself (Kan et al. 2021)."""

from malsieve.lab.replay.strategies.droidevolver import DroidEvolver
from malsieve.learn.stream.pool import WaryPool


class DroidEvolverPlus(DroidEvolver):
    pool = WaryPool


STRATEGY = DroidEvolverPlus
