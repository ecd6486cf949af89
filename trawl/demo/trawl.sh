#!/bin/sh
# The `trawl` of the demo's shell: it adds the flags that point a job at the made-up web. shell.py fills in the braces.
case "$* " in
  "census "* | "head "* | "schedule add "*" -- census "*) set -- "$@" {census_flags} ;;
  "spider "* | "warm "* | "posts "* | "schedule add "*) set -- "$@" {flags} ;;
esac
exec {python} -P -m trawl "$@"
