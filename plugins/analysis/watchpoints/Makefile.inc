# Watchpoints
