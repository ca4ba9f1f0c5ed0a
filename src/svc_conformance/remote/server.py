"""The subject's main loop: it reads requests from standard input, and writes replies to output."""

import faulthandler
import gc
import importlib
import importlib.util
import os
import signal
import sys
import threading
import time
import types
import warnings
from functools import lru_cache
from typing import IO, Any, Dict

from . import protocol
from .errors import serialize_error

SHUTDOWN_STATUS = 75  # the exit status after which the supervisor forks no new worker
# macOS's system libraries, Accelerate among them, may crash in a fork of a threaded process.
CAN_FORK = hasattr(os, "fork") and sys.platform != "darwin"
# From the Windows API.
SYNCHRONIZE = 0x100000
INFINITE = -1


@lru_cache(maxsize=None)
def import_sibling(module_name: str) -> types.ModuleType:
    """Return the module `module_name` of this package."""
    return importlib.import_module("." + module_name, __package__)


def handle_request(module_name: str, function_name: str, args: Any) -> Dict[str, Any]:
    """Call `module_name.function_name(*args)`, and return {"result": value} or {"error": text}."""
    try:
        return {"result": getattr(import_sibling(module_name), function_name)(*args)}
    except Exception as error:
        return {"error": serialize_error(error)}


def serve_requests(requests: IO[bytes], replies: IO[bytes], parent_id: int) -> None:
    """Read calls from `requests`, and write their results to `replies`.

    Exits on a "restart" request, at end of input, or when the process `parent_id` exits.
    """
    threading.Thread(target=exit_with_parent, args=(parent_id,), daemon=True).start()
    while True:
        try:
            module_name, function_name, args, timeout = protocol.receive_message(requests)
        except EOFError:
            os._exit(SHUTDOWN_STATUS)
        if function_name == "restart":
            os._exit(0)
        set_timeout(timeout)
        reply = handle_request(module_name, function_name, args)
        set_timeout(0)
        protocol.send_message(replies, reply)


def set_timeout(seconds: float) -> None:
    """Terminate this process after `seconds`, even if it holds the GIL. 0 cancels the timer."""
    if hasattr(signal, "setitimer"):
        if seconds:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)  # a library may have set a handler
        signal.setitimer(signal.ITIMER_REAL, seconds)
    elif seconds:  # on Windows. This starts a thread for each call, which is much slower
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


def exit_with_parent(parent_id: int) -> None:
    """Exit once the process `parent_id` exits, so that a killed suite leaves no orphan.

    On Windows, waits for the process SVC_CONFORMANCE_SUITE_PID instead.
    """
    if sys.platform == "win32":  # where `getppid` keeps its value after the parent has exited
        import ctypes

        kernel32 = ctypes.WinDLL("kernel32")
        kernel32.OpenProcess.restype = ctypes.c_void_p
        # The direct parent may be the launcher of a virtual environment.
        suite_id = int(os.environ["SVC_CONFORMANCE_SUITE_PID"])
        handle = kernel32.OpenProcess(SYNCHRONIZE, False, suite_id)
        if not handle:
            return  # the timeout of the call, or the end of the requests, ends this process
        kernel32.WaitForSingleObject(ctypes.c_void_p(handle), INFINITE)
    else:
        while os.getppid() == parent_id:
            time.sleep(0.2)
    os._exit(SHUTDOWN_STATUS)


def mount_suite_package(adapter_path: str) -> None:
    """Make `svc_conformance` importable if it is not installed and `adapter_path` is built in."""
    package_directory = os.path.dirname(os.path.dirname(__file__))
    adapters_directory = os.path.join(package_directory, "subjects", "adapters")
    is_built_in = os.path.dirname(adapter_path) == adapters_directory
    if is_built_in and importlib.util.find_spec("svc_conformance") is None:
        package = sys.modules["svc_conformance"] = types.ModuleType("svc_conformance")
        package.__path__ = [package_directory]


def supervise_workers(requests: IO[bytes], replies: IO[bytes]) -> None:
    """Serve `requests` in a forked worker process, and fork a new worker whenever it exits.

    The worker's `exit_status` is written to `replies`. A crash then costs milliseconds, and not
    another import of scikit-learn.
    """
    threading.Thread(target=exit_with_parent, args=(os.getppid(),), daemon=True).start()
    supervisor_id = os.getpid()
    while True:
        worker_id = os.fork()
        if worker_id == 0:
            try:
                serve_requests(requests, replies, supervisor_id)
            finally:
                os._exit(2)
        _, status = os.waitpid(worker_id, 0)
        exit_status = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        if exit_status == SHUTDOWN_STATUS:
            os._exit(0)
        protocol.send_message(replies, {"exit_status": exit_status})


def main() -> None:
    """Send the handshake, then serve requests. `sys.argv[2]`, if present, is an adapter's path."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.set_threshold(20000)  # with the default, collections take a tenth of the import time
    warnings.simplefilter("ignore")
    # libsvm prints from C, so the replies move off the descriptor that it writes to.
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    null_descriptor = os.open(os.devnull, os.O_RDWR)
    os.dup2(null_descriptor, 0)
    os.dup2(null_descriptor, 1)
    reply = handle_request("identity", "build_handshake", ())
    if len(sys.argv) > 2 and "result" in reply:
        adapter_path = sys.argv[2]
        mount_suite_package(adapter_path)
        reply = handle_request("adapter", "load_adapter", (adapter_path, reply["result"]))
    faulthandler.cancel_dump_traceback_later()
    replies.write(protocol.READY_LINE)
    protocol.send_message(replies, reply)
    os.dup2(null_descriptor, 2)
    if hasattr(gc, "freeze"):  # from Python 3.7
        gc.freeze()  # or each full collection traverses all of scikit-learn's objects
    if CAN_FORK:
        supervise_workers(requests, replies)
    else:
        serve_requests(requests, replies, os.getppid())
