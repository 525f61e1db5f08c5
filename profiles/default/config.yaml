# Snakemake applies this profile to every run of the Snakefile beside it.
keep-going: true
scheduler: greedy
# The plan decides what is due, from file contents, and the results folder has its own lock.
# So Snakemake's records are not needed, and a killed run leaves nothing to unlock.
rerun-triggers: mtime
drop-metadata: true
ignore-incomplete: true
nolock: true
