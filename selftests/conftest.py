import pytest

from svc_conformance.subjects.resolution import launch_subject
from svc_conformance.subjects.subject import Subject

pytest.register_assert_rewrite("selftests.helpers")


@pytest.fixture(scope="session")
def subject():
    """Yield a `Subject` that runs the installed scikit-learn."""
    with Subject.connect(launch_subject(None)) as installed_subject:
        yield installed_subject
