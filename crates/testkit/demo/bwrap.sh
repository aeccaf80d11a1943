#!/bin/sh
# Stands in for bubblewrap in the scripted demo, and isolates nothing: it runs the command in the workspace's folder.
while [ "$1" != -- ]; do
  case $2 in
    /workspace) [ "$1" = --chdir ] || cd "$1" || exit ;;
    /sandbox-home) HOME=$1 ;;
  esac
  shift
done
shift
exec "$@"
