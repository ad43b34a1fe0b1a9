"""Appends to $TRACE_FILE each instruction that runs in a file of $TRACED_TREE. It is loaded as sitecustomize.

Python 2.7 runs it too, and notes lines.
"""

import os
import re
import sys
import threading
import time

_is_own = re.compile(re.escape(os.environ["TRACED_TREE"]) + r"/(?!.*/(site|dist)-packages/)").match
_trace = os.open(os.environ["TRACE_FILE"], os.O_WRONLY | os.O_APPEND)
_files, _noted, _marked = {}, {}, set()


def _in_own_code(frame, event, _):
    place, now = (frame.f_code.co_filename, frame.f_lineno, frame.f_lasti), time.time()
    if now - _noted.get(place, 0) > 0.2:  # Requests are further apart, and a loop must not fill the disk.
        _noted[place] = now
        os.write(_trace, (repr(place) + "\n").encode("utf-8"))
    return _in_own_code


def _on_call(frame, event, _):
    name = frame.f_code.co_filename
    if name not in _files:
        _files[name] = not name.startswith("<") and _is_own(os.path.abspath(name))
    if not _files[name]:
        return None
    if os.getpid() not in _marked:  # The relay asks which processes have run the project's code.
        _marked.add(os.getpid())
        os.close(os.open(os.environ["TRACE_FILE"] + "." + str(os.getpid()), os.O_CREAT))
    frame.f_trace = _in_own_code  # Python 3.13 gives instructions only to a frame that has its tracer.
    if sys.version_info >= (3, 7):
        frame.f_trace_opcodes = True
    return _in_own_code


if sys.version_info >= (3, 7):
    sys._getframe().f_trace_opcodes = True  # Python 3.12 must be asked before the tracer is set.
threading.settrace(_on_call)
sys.settrace(_on_call)
