"""The subject processes of one command, each started once for the environment that it needs."""

from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..subjects.names import is_release
from ..subjects.process import Process
from ..subjects.resolution import launch_onnx_runtime, launch_subject
from .model_file import ModelFile

if TYPE_CHECKING:
    from ..subjects.subject import Subject


@dataclass
class SubjectPool:
    stack: ExitStack  # closes the processes
    packages: list[str]  # from `--with`
    processes: dict[object, Process] = field(default_factory=dict)
    subjects: dict[Process, Subject] = field(default_factory=dict)
    loading_processes: set[Process] = field(default_factory=set)  # those that load a saved model

    def start(self, name: str | None, model_file: ModelFile | None, role: str = "") -> Process:
        """Launch or reuse a process of the subject `name` with the packages for `model_file`.

        Does not wait for startup. Each `role` gets a separate process, so that a subject and its
        baseline run in parallel.
        """
        packages = self.packages
        python_version = ""
        if model_file and name:
            packages = model_file.list_packages(name, self.packages)
            python_version = model_file.required_python if is_release(name) else ""
        key = role, name, tuple(packages), python_version
        if key not in self.processes:
            process = launch_subject(name, packages, python_version)
            self.processes[key] = self.stack.enter_context(closing(process))
        if model_file:
            self.loading_processes.add(self.processes[key])
        return self.processes[key]

    def start_onnx_runtime(self) -> Process:
        if "onnx runtime" not in self.processes:
            process = launch_onnx_runtime()
            self.processes["onnx runtime"] = self.stack.enter_context(closing(process))
        return self.processes["onnx runtime"]

    def connect(self, process: Process) -> Subject:
        """Wait until `process` has started, and return it as a subject."""
        from ..subjects.subject import Subject  # imported while the subject imports scikit-learn

        if process not in self.subjects:
            self.subjects[process] = Subject.connect(
                process, fits_models=process not in self.loading_processes
            )
        return self.subjects[process]

    def get_subject(
        self, name: str | None, model_file: ModelFile | None, role: str = ""
    ) -> Subject:
        return self.connect(self.start(name, model_file, role))
