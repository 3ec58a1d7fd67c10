from .conjecture import parse_conjecture as parse_conjecture
from .falsifying import falsify as falsify
from .outcome import Counterexample as Counterexample
from .outcome import Falsification as Falsification
