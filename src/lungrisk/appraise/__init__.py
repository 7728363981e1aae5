"""APPRAISE-AI (Kwong et al., JAMA Netw Open 2023): score clinical AI studies, agree on them and publish the tables.

Each name is imported when it is first used, so scoring never waits for numpy or a PDF library.
"""

from lungrisk.lazy import lazy_getattr

_HOMES = {
    "QUESTIONS": "rubric",
    "score": "scoring",
    "contradictions": "scoring",
    "Appraisal": "review",
    "Evidence": "review",
    "Review": "review",
    "Slot": "review",
    "Study": "review",
    "ReviewFile": "review_file",
    "write_review": "review_file",
    "read_review": "reading",
    "merge": "merging",
    "disagreements": "team",
    "study_results": "team",
    "agreement": "reliability",
    "correlation": "reliability",
    "suggest": "suggestions",
    "export_review": "export",
    "build_report": "review_report",
    "appraise_run": "runs",
    "gaps": "advice",
}
__all__ = list(_HOMES)
__getattr__ = lazy_getattr(__name__, _HOMES)
