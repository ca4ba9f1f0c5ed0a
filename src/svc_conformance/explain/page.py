"""The HTML form of an explanation: one page, with inline SVG figures and no script."""

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from .document import Document, format_number
from .figures import build_contributions, build_pair_matrix, build_regions


@np.errstate(all="ignore")
def render_page(document: Document) -> str:
    # Labels, feature names and a subject's messages are untrusted text, so everything is escaped.
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = format_number
    environment.tests["positive_sign"] = lambda value: not np.signbit(value)
    svc = document.svc
    return environment.get_template("explanation.html").render(
        document=document,
        regions=svc and build_regions(svc),
        contributions=svc and build_contributions(svc),
        pair_matrix=svc and build_pair_matrix(svc),
    )
