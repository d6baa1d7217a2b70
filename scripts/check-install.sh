#!/usr/bin/env bash
# Install bb outside the checkout, from a wheel and from a git URL, and run the main job with each.
# Usage: scripts/check-install.sh [PYTHON]
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
python=$("${1:-python3}" -c 'import sys; print(sys.executable)')
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$python" -m venv env
env/bin/pip wheel --quiet --no-deps --wheel-dir dist "$checkout"
for source in dist/*.whl "git+file://$checkout"; do
    env/bin/pip install --quiet "$source"
    # The second install finds the design already solved, and verifies it.
    env/bin/bb solve --T 2000 --out design.h5 --format json | grep '"value": 1328.79571761'
    test "$(env/bin/bb lookup design.h5 412 390 37 51)" = C
    env/bin/pip uninstall --quiet --yes binarybandit-cli
done
echo "bb runs from a wheel and from a git URL."
