from .auditing import audit as audit
from .results import Audit as Audit
