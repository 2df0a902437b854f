# Every setting is in /usr/share/doc/apogee/configuration.md.
# After a change: systemctl restart apogee

# The service can write nowhere else, unless you add ReadWritePaths= with `systemctl edit apogee`.
data-dir: /var/lib/apogee

# To serve other machines, first run `apogee account init`.
#listen: 0.0.0.0

#retention: 72h
