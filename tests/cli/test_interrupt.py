"""Ctrl-C ends a command, whatever the code that it lands in does with `KeyboardInterrupt`."""

import signal
import subprocess
import sys

import pytest

PROGRAM = """
import gc, signal, time
from concurrent.futures import ThreadPoolExecutor
from jhz.cli import app, main

def run_forever():
    while True:
        time.sleep(0.01)

def wait_for_interrupt(*arguments):
    gc.callbacks.clear()
    print("ready", flush=True)
    run_forever()

def in_python():
    wait_for_interrupt()

def in_garbage_collector():
    gc.callbacks.append(wait_for_interrupt)
    gc.collect()
    run_forever()

def in_code_that_catches_it():
    try:
        wait_for_interrupt()
    except BaseException:
        time.sleep(600)

def in_code_that_raises_another_error():
    try:
        wait_for_interrupt()
    except KeyboardInterrupt as error:
        raise ImportError("initialization failed") from error

def beside_a_busy_thread():
    with ThreadPoolExecutor() as pool:
        pool.submit(time.sleep, 600)
        wait_for_interrupt()

@app.command("case")
def run_case(name: str):
    try:
        globals()[name]()
    finally:
        print("cleaned up", flush=True)

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits SIG_IGN.
main()
"""


@pytest.mark.parametrize(
    ("name", "cleans_up"),
    [
        ("in_python", True),
        ("in_garbage_collector", True),
        ("in_code_that_raises_another_error", True),
        ("in_code_that_catches_it", False),
        ("beside_a_busy_thread", False),
    ],
)
def test_one_interrupt_ends_a_command(name, cleans_up):
    command = [sys.executable, "-c", PROGRAM, "case", name]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            process.send_signal(signal.SIGINT)
            stdout, stderr = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, stdout, stderr.strip()) == (130, b"cleaned up\n" * cleans_up, b"")
