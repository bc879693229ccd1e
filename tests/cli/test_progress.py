import subprocess
import sys

from ray_pipeline.cli.progress import progress_display
from ray_pipeline.flow.progress import Progress


def test_a_log_gets_a_plain_line_now_and_then(capsys):
    with progress_display() as show:
        for elapsed_s in range(1, 40):
            show(Progress(done_s=elapsed_s * 120, total_s=7200, elapsed_s=elapsed_s))
    assert capsys.readouterr().err == "1.00 of 2.00 h, 120.0x real time, 30.0 s left\n"


def test_help_imports_no_heavy_library():
    code = (
        "import sys, contextlib\nfrom ray_pipeline.cli.main import COMMANDS, parse\n"
        "for name in COMMANDS:\n"
        "    with contextlib.suppress(SystemExit): parse([name, '--help'])\n"
        "print({'ray', 'torch', 'transformers', 'pandas'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "set()"
