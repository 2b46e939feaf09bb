"""Scripts that meet a fault and then end in every way that Python allows. Both hosts are held to them."""

import textwrap

START = '''
import atexit, ctypes, io, multiprocessing, os, signal, sys, threading, time, torch, ttnn
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

def fault(*_):
    """Its kernel waits for ever. The script catches the error, so only the finding tells of it."""
    from programs import launch
    from engine import kernel as k
    device = ttnn.open_device(device_id=0)
    x = ttnn.from_torch(torch.ones(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)
    try:
        launch([x], x, {0: (ttnn.bfloat16, 1, 2048)}, lambda: k.cb_wait_front(0, 1), ttnn=ttnn)
    except RuntimeError:
        pass

libc = ctypes.CDLL(None)

def late():
    threading.main_thread().join()
    fault()

def forever(then=lambda: time.sleep(0.01)):
    while True:
        then()

def kill(number=signal.SIGTERM):
    os.kill(os.getpid(), number)

if __name__ == "__main__":
'''

# What the script does, and the status of `tilescope run`.
ENDINGS = {
    "exit 256": ("fault(); sys.exit(256)", 1),
    "os._exit": ("fault()\ntry: os._exit(0)\nexcept: print('never')\nfinally: print('never')", 1),
    "os._exit in a thread": ("fault(); threading.Thread(target=os._exit, args=(0,)).start(); forever()", 1),
    "os._exit at exit": ("fault(); atexit.register(os._exit, 0)", 1),
    "os.abort": ("fault(); os.abort()", 134),
    "os.exec": ("fault(); os.execlp('true', 'true'); print('never')", 1),
    "exit in C": ("fault(); libc.exit(0)", 1),
    "exit in C, on a thread": ("fault(); threading.Thread(target=libc.exit, args=(3,)).start(); forever()", 3),
    "_exit in C": ("fault(); libc._exit(0)", 1),
    "a crash": ("fault(); ctypes.string_at(0)", 139),
    "SIGKILL": ("fault(); kill(signal.SIGKILL)", 137),
    "SIGTERM, to the supervisor": ("fault(); os.kill(os.getppid(), signal.SIGTERM); forever()", 143),
    "a thread": ("threading.Thread(target=late).start()", 1),
    "a daemon thread": ("fault(); threading.Thread(target=forever, args=(fault,), daemon=True).start()", 1),
    "an executor": ("pool = ThreadPoolExecutor(); pool.submit(time.sleep, 0.1); pool.submit(fault)", 1),
    "atexit": ("atexit.register(fault)", 1),
    "SIGTERM": ("fault(); kill(); forever()", 143),
    "SIGHUP, twice": ("fault()\ntry: kill(signal.SIGHUP)\nfinally: kill(signal.SIGHUP)", 129),
    "SIGTERM, caught": ("fault()\nwhile True:\n  try: kill(); time.sleep(0.01)\n  except: pass", 143),
    "SIGTERM, in ops": ("fault(); threading.Timer(0.05, kill).start(); forever(fault)", 143),
    "SIGTERM, with a thread": ("fault(); threading.Thread(target=forever).start(); kill(); forever()", 143),
    "stdout rewrapped": ("sys.stdout = io.TextIOWrapper(sys.stdout.buffer, 'utf-8'); fault()", 1),
    "stdout detached": ("sys.stdout = io.TextIOWrapper(sys.stdout.detach()); fault()", 1),
    "stderr reopened": ("sys.stderr = os.fdopen(sys.stderr.fileno(), 'w'); fault()", 1),
    "streams closed": ("fault(); sys.stdout.close(); sys.__stderr__.close(); os.close(1); os.close(2)", 1),
    "descriptors closed": ("fault(); os.closerange(3, 256)", 1),
    "stderr silenced": ("os.dup2(os.open(os.devnull, os.O_WRONLY), 2); sys.stdout = None; fault()", 1),
}
CHILDREN = {
    "fork": ("multiprocessing.get_context('fork').Process(target=fault).start()", 1),
    "os.fork": ("os.wait() if os.fork() else fault()", 1),
    "a pool": ("with multiprocessing.get_context('fork').Pool(2) as pool: pool.map(fault, range(2))", 1),
    "a process executor": ("ProcessPoolExecutor(1, multiprocessing.get_context('fork')).submit(fault)", 1),
    "spawn": ("multiprocessing.get_context('spawn').Process(target=fault).start()", 1),
    "os.exec of itself": ("fault() if sys.argv[1:] else os.execl(sys.executable, sys.executable, __file__, 'x')", 1),
}


def script_text(body):
    return START + textwrap.indent(f"print('begun')\n{body}\n", "    ")
