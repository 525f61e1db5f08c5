# Snakemake applies this profile to every run of the Snakefile beside it.
keep-going: true
scheduler: greedy
# A file's name holds all that determines it, so changed parameters or code need no trigger.
rerun-triggers: mtime
# Files are whole or absent, and the results folder has its own lock. So a failure has nothing to
# delete, and a killed run leaves nothing to unlock.
keep-incomplete: true
ignore-incomplete: true
nolock: true
