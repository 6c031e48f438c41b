"""The shell, and what the command does only on a terminal, tried in a pseudo-terminal.

Usage: terminal.py PATH_OF_SEGFUSE
"""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import sys
import tempfile
import termios
from pathlib import Path

SEGFUSE = os.path.abspath(sys.argv[1])
COLUMNS = 70
PROMPT = "segfuse> "
UP, CTRL_C, CTRL_D = "\x1b[A", "\x03", "\x04"
COLOUR = r"\x1b\[\d+m"
ENDLESS = "SELECT sum(list_median(range(i % 7, 99999))) FROM range(9000000) AS t(i)"
# Only a hang takes this long.
PATIENCE_SECONDS = 120


class Terminal:
    def __init__(self, *arguments: str, **variables: str) -> None:
        self.unread = b""
        self.process, self.screen = pty.fork()
        if self.process == 0:
            # A background job ignores Ctrl-C, and would hand that on.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("HHHH", 24, COLUMNS, 0, 0))
            plain = {"TERM": "xterm", "LANG": "C.UTF-8", "SEGFUSE_HISTORY": "history"}
            os.execve(SEGFUSE, [SEGFUSE, "--backend", "cpu", *arguments], plain | variables)

    def until(self, text: str) -> str:
        """What is printed up to `text`."""
        while text.encode() not in self.unread:
            assert select.select([self.screen], [], [], PATIENCE_SECONDS)[0], (text, self.unread)
            self.unread += os.read(self.screen, 65536)
        before, self.unread = self.unread.split(text.encode(), 1)
        return before.decode()

    def press(self, keys: str) -> None:
        os.write(self.screen, keys.encode())

    def enter(self, keys: str) -> str:
        """What an entry prints. The line editor turns bracketed paste off when it hands a line over."""
        self.until(PROMPT)
        self.press(keys + "\r")
        self.until("\x1b[?2004l")
        return self.until("\x1b[?2004h")

    def status(self) -> int:
        return os.waitstatus_to_exitcode(os.waitpid(self.process, 0)[1])

    def leave(self) -> None:
        self.until(PROMPT)
        self.press(CTRL_D)
        assert self.status() == 0


def entries_span_lines_and_come_back() -> None:
    shell = Terminal()
    assert "no column" in shell.enter("SELECT nothing;")
    assert "standard input is the terminal" in shell.enter("FROM '-';")
    answer = shell.enter("SELECT 6 * 7 AS \"a;\"\rFROM 'trips.csv' -- ;\rLIMIT 1;")
    assert "42" in answer and re.search(r"\d m?s", answer), answer
    shell.leave()
    shell = Terminal()
    assert "42" in shell.enter(UP)
    shell.leave()


def tab_completes_paths_tables_columns_and_functions() -> None:
    shell = Terminal(NO_COLOR="1")
    shell.enter("CREATE VIEW journeys AS FROM 'tri\t';")
    assert "3.5" in shell.enter("FROM jour\t SELECT list_medi\t[far\t, 5]) AS m;")
    shell.leave()


def ctrl_c_cancels_the_query_and_keeps_the_shell() -> None:
    shell = Terminal()
    shell.enter("CREATE TABLE t AS SELECT 42 AS n;")
    shell.until(PROMPT)
    shell.press(ENDLESS + ";\r")
    shell.until("░")
    shell.press(CTRL_C)
    shell.until("cancelled")
    assert "42" in shell.enter("FROM t;")
    shell.leave()


def ctrl_c_leaves_no_file() -> None:
    before = set(os.listdir())
    command = Terminal("-c", ENDLESS, "-o", "out.csv")
    command.until("░")
    command.press(CTRL_C)
    command.until("cancelled")
    assert (command.status(), set(os.listdir())) == (130, before)


def tables_fit_and_heed_no_color() -> None:
    query = "SELECT i, range(i) AS xs FROM range(1000) AS t(i)"
    coloured, plain = (Terminal("-c", query, **it).until("1,000 rows (40 shown)") for it in ({}, {"NO_COLOR": "1"}))
    assert coloured != plain and re.sub(COLOUR, "", coloured).endswith(plain[plain.index("┌") :])
    assert max(map(len, plain[plain.index("┌") :].splitlines())) <= COLUMNS and "more]" in plain


def data_never_commands_the_terminal() -> None:
    Path("odd.csv").write_text('"\x1b]0;name\x07",b\n"\x1b[31m\x9b\r",end\n')
    ways = [["--format", name, "-c", "FROM 'odd.csv'"] for name in ("table", "csv", "json")]
    for arguments in [*ways, ["-c", "COPY 'odd.csv' TO '/dev/stdout'"]]:
        shown = Terminal(*arguments, NO_COLOR="1").until("end").replace("\r\n", "")
        assert "[31m" in shown and not re.search("[\x07\r\x1b\x9b]", shown), shown


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        Path("trips.csv").write_text("fare\n2\n")
        for check in (
            entries_span_lines_and_come_back,
            tab_completes_paths_tables_columns_and_functions,
            ctrl_c_cancels_the_query_and_keeps_the_shell,
            ctrl_c_leaves_no_file,
            tables_fit_and_heed_no_color,
            data_never_commands_the_terminal,
        ):
            check()
            print(check.__name__)
