#!/bin/bash
# Writes postgres-1.sql anew, on a server of its own. Once the format is released, the sample never changes.
# Run it from the project's root, after `cargo build`.
set -euo pipefail
PATH=${CARGO_TARGET_DIR:-$PWD/target}/debug:$PATH
coproc tallymark-postgres-rig
read -r url <&"${COPROC[0]}"
export TALLYMARK_STORE=$url
{
    tallymark restore tests/samples/backup-1-device.json
    tallymark resume
    tallymark retention 3650d
    tallymark journal keep forever
    exec 3< <(exec tallymark serve --port 0 --log-level error)
    read -r server <&3
    curl -fsS "$server/inc?ipu=10.0.0.7.app"
    curl -fsS -X PUT "$server/v1/devices/SN-1"
    kill $!
    cat <&3
    tallymark counter set invoice 41
    tallymark counter next ticket --key click
    tallymark stock init seats 10
    tallymark hold create paid seats=3
    tallymark hold complete paid seats=1
    tallymark hold create open seats=2 --ttl 3650d
    tallymark stock reserve seats 1
    tallymark stock init tea 20
    tallymark hold create basket tea=1 --note 'table 4'
    tallymark hold change basket tea=2
    echo '{"operations": [{"op": "hold_complete", "name": "basket"}, {"op": "number_next", "name": "INV-{N:4}"}]}' |
        tallymark transaction - --key basket/pay
    # A reader numbers the entries so far, and the last one stays in the inbox.
    tallymark journal
    tallymark stock restock tea 1
} > /dev/null
# Without comments, psql's own commands, and settings that older servers lack.
"${TALLYMARK_TEST_POSTGRES:+$TALLYMARK_TEST_POSTGRES/}pg_dump" --schema tallymark --inserts --no-owner "$url" |
    grep -Ev '^(--|\\|SET .*_timeout|$)' > tests/samples/postgres-1.sql
