"""Certificates: an audit's exact question and its findings, in a file that anyone can recheck."""

from regretlab.certificates.rechecking import Recheck, recheck
from regretlab.certificates.sources import Code, DataFile, Origin
from regretlab.certificates.writing import record_audit, record_counterexample, save

__all__ = [
    "Code",
    "DataFile",
    "Origin",
    "Recheck",
    "recheck",
    "record_audit",
    "record_counterexample",
    "save",
]
