"""`python -m segfuse` says what was found of the GPU, and how to mend what was not."""

from . import __version__, _native

if __name__ == "__main__":
    print(f"segfuse {__version__}")
    findings = _native.findings()
    for part, is_found, text in findings:
        print(f"{'ok' if is_found else 'missing':8}{part:7}" + text.replace("\n", "\n" + " " * 15))
    has_gpu = all(is_found for _, is_found, _ in findings)
    print("Queries run on the GPU or the CPU." if has_gpu else "Queries run on the CPU, which needs nothing more.")
