"""Types each line of standard input into a real bash, presses Tab, and prints what became of it.

A line that ends with `?` is not completed; all of its candidates are printed instead.
"""

import os
import pty
import re
import sys

SETUP = r"""
PS1=; source /usr/share/bash-completion/bash_completion; stty cols 2000
bind '"\C-a": insert-completions'
bind -x '"\C-b": printf "<<%s>>\n" "$READLINE_LINE"; READLINE_LINE='
"""

child, terminal = pty.fork()
if child == 0:
    os.execvpe(
        "bash", ["bash", "--norc", "-i"], {**os.environ, "TERM": "dumb", "INPUTRC": "/dev/null"}
    )


def answer(keys):
    os.write(terminal, keys.encode())
    seen = b""
    while not (found := re.search(rb"<<(?!%s)(.*)>>\r?\n", seen)):
        seen += os.read(terminal, 4096)
    return found[1].decode()


answer(SETUP + "echo '<''<>>'\n")
for line in sys.stdin.read().splitlines():
    print(answer(line[:-1] + "\x01\x02" if line.endswith("?") else line + "\t\x02"))
os.write(terminal, b"HISTFILE=; exit\n")
os.waitpid(child, 0)
