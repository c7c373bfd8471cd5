"""Holding your own solver or sampler against the exact ones."""

from ftrlcvx.verification._display import assert_passed
from ftrlcvx.verification._external import ExternalSolver
from ftrlcvx.verification._files import verify_answers, write_costs
from ftrlcvx.verification._records import Check, Finding, Tolerances
from ftrlcvx.verification._report import Report
from ftrlcvx.verification._sampler import verify_sampler
from ftrlcvx.verification._sampler_report import SamplerCheck, SamplerReport
from ftrlcvx.verification._verify import verify

__all__ = [
    "Check",
    "ExternalSolver",
    "Finding",
    "Report",
    "SamplerCheck",
    "SamplerReport",
    "Tolerances",
    "assert_passed",
    "verify",
    "verify_answers",
    "verify_sampler",
    "write_costs",
]
