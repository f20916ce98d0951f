#!/bin/sh
# Put this beside campaign.yaml and a virtual environment, .venv, and add it with `crontab -e`:
#
#   MAILTO=security@example.com
#   17 2 * * * /srv/redwave/cron.sh
#
# It prints, so that cron sends mail, only when the run does not pass.
set -eu
cd "$(dirname "$0")"
umask 077

if [ -f redwave.env ]; then # NAME=value lines, for whatever campaign.yaml reads with ${NAME}
    set -a
    # shellcheck source=/dev/null
    . ./redwave.env
    set +a
fi
PATH="$PWD/.venv/bin:$PATH"

status=0
redwave run campaign.yaml --out runs > last-run.log 2>&1 || status=$?
[ "$status" -eq 0 ] || tail -n 60 last-run.log
[ ! -d runs ] || redwave prune runs --keep 30 >> last-run.log 2>&1 || echo "Pruning failed: see $PWD/last-run.log"
exit "$status"
