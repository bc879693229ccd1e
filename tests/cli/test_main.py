import os
import subprocess
import sys


def test_a_command_whose_output_was_closed_is_quiet_and_claims_no_success():
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [sys.executable, "-u", "-m", "ray_pipeline", "recipe", "laptop"]
    ended = subprocess.run(command, stdout=write_end, stderr=subprocess.PIPE)
    os.close(write_end)
    assert (ended.returncode, ended.stderr) == (141, b"")
