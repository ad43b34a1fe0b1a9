#!/usr/bin/env bash
echo 'No check is certified for runnable (absent): no entry point, example or end-to-end suite with a checkable result was found' >&2
exit 1
