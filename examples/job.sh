#!/bin/sh
# A job for `tenure run cron -- examples/job.sh`. A real one would pass its token to whatever it writes to.
while true; do
  echo "working, with token $TENURE_TOKEN"
  sleep 1
done
