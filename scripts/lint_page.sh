#!/bin/sh
# Lints the page's scripts and styles, and checks their JSDoc types. This needs Node.
# With --write, it formats them and mends what it can.
set -eu
cd "$(dirname "$0")/../dumpers/html"

npx --yes --package @biomejs/biome@2.6.11 -- biome check --error-on-warnings "$@" assets
npx --yes --package typescript@7.1.2 -- tsc --project jsconfig.jsonc
