r"""List the parliament's recordings in a manifest. It takes the arguments of `vorba crawl`.

ray job submit --working-dir . -- python jobs/crawl.py \
    cdep --from 2024-02-01 --to 2024-02-29 --out s3://vorba/sittings.jsonl
"""

import sys

from ray_pipeline.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["crawl", *sys.argv[1:]]))
