//! The `segfuse` command, run as a process of its own.

use std::io::Write;
use std::process::{Command, Stdio};

use libtest_mimic::Trial;
use segfuse::Backend;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::kernels::needing_nvrtc;
use crate::support::{on_backend, on_each_backend, trials};

/// Makes the test program act as the command, so that it needs no other program beside it.
pub const PLAY_THE_COMMAND: &str = "SEGFUSE_TEST_AS_COMMAND";

pub fn trials() -> Vec<Trial> {
    let trials = trials!["command":
        statements_run_in_the_order_given,
        standard_input_is_the_script_by_default,
        formats_print_the_same_rows,
        explain_prints_plain_text,
        output_takes_the_last_result,
        failure_leaves_no_output,
        a_profile_replaces_a_file_only_after_success,
        errors_show_their_place,
        wrong_usage_exits_with_two,
        missing_files_are_named,
        damaged_files_are_named,
        a_closed_pipe_is_no_failure,
        a_full_disk_is_a_failure,
        an_output_may_fail_at_any_block,
        standard_input_can_be_a_table,
        warnings_go_to_standard_error,
        doctor_says_what_mends_what_is_missing,
        help_and_completions_know_the_flags,
        a_missing_gpu_is_an_error_only_when_asked_for,
    ];
    let compiling = trials!["command": nvrtc_is_never_unloaded].into_iter().map(needing_nvrtc);
    let profiles = on_each_backend("command::profile_has_a_line_for_each_statement", profile);
    let on_gpu = [
        on_backend(Backend::Gpu, "command::the_kernel_cache_may_be_unwritable", the_kernel_cache_may_be_unwritable),
        on_backend(Backend::Gpu, "command::auto_does_without_nvrtc", auto_does_without_nvrtc),
    ];
    trials.into_iter().chain(compiling).chain(profiles).chain(on_gpu).collect()
}

/// A working directory that holds `t.csv`.
struct Shell(TempDir);

#[derive(Debug)]
struct Exit {
    status: i32,
    out: String,
    error: String,
}

impl Shell {
    fn new() -> Self {
        let shell = Self(TempDir::new().unwrap());
        shell.write("t.csv", "k,v\na,1\nb,5\na,2\n");
        shell
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn files(&self) -> usize {
        self.0.path().read_dir().unwrap().count()
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.env(PLAY_THE_COMMAND, "1").current_dir(&self.0).args(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn run(&self, arguments: &[&str]) -> Exit {
        finish(self.command(arguments).spawn().unwrap())
    }

    #[track_caller]
    fn prints(&self, arguments: &[&str]) -> String {
        let exit = self.run(arguments);
        assert_eq!((exit.status, exit.error.as_str()), (0, ""));
        exit.out
    }

    #[track_caller]
    fn fails(&self, arguments: &[&str], status: i32, cause: &str) {
        let exit = self.run(arguments);
        assert!(exit.status == status && exit.error.starts_with("error: ") && exit.error.contains(cause), "{exit:?}");
    }
}

fn finish(child: std::process::Child) -> Exit {
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Exit {
        status: output.status.code().unwrap_or_else(|| panic!("the command ended by {}", output.status)),
        out: text(output.stdout),
        error: text(output.stderr),
    }
}

fn statements_run_in_the_order_given() {
    let shell = Shell::new();
    shell.write("job.sql", "\u{feff}-- Doubles it;\r\nCREATE TABLE b AS SELECT x * 2 AS x FROM a;\r\nSELECT ';' AS s;");
    let first = "-- A comment may come first.\nCREATE TABLE a AS SELECT sum(v) AS x FROM t";
    let arguments =
        ["--table", "t=t.csv", "--threads", "1", "--format", "csv", "-c", first, "-f", "job.sql", "-c", "FROM b"];
    assert_eq!(shell.prints(&arguments), "s\n\";\"\nx\n16\n");
}

fn standard_input_is_the_script_by_default() {
    let shell = Shell::new();
    let child = shell.command(&["--format", "csv"]).spawn().unwrap();
    child.stdin.as_ref().unwrap().write_all(b"SELECT max(v) AS m FROM 't.csv';").unwrap();
    assert_eq!(finish(child).out, "m\n5\n");
}

fn formats_print_the_same_rows() {
    let sql = "SELECT k, median(v) AS m FROM 't.csv' GROUP BY k ORDER BY k";
    let print = |format| Shell::new().prints(&["--format", format, "-c", sql]);
    assert_eq!(print("table"), "┌───┬─────┐\n│ k │   m │\n├───┼─────┤\n│ a │ 1.5 │\n│ b │ 5.0 │\n└───┴─────┘\n");
    assert_eq!(print("csv"), "k,m\na,1.5\nb,5.0\n");
    assert_eq!(print("json"), "[{\"k\":\"a\",\"m\":1.5},{\"k\":\"b\",\"m\":5.0}]\n");
    assert_eq!(print("ndjson"), "{\"k\":\"a\",\"m\":1.5}\n{\"k\":\"b\",\"m\":5.0}\n");
}

fn explain_prints_plain_text() {
    let plan = Shell::new().prints(&["-c", "EXPLAIN SELECT k, median(v) FROM 't.csv' GROUP BY k"]);
    assert!(plan.starts_with("1. scan") && plan.contains("partition on cpu"), "{plan}");
}

fn output_takes_the_last_result() {
    let shell = Shell::new();
    let script = "SELECT 1 AS first; SELECT k, [v, NULL] AS l FROM 't.csv' WHERE v > 1; CREATE TABLE u AS SELECT 3";
    for file in ["out.parquet", "out.arrow", "OUT.ARROWS"] {
        assert_eq!(shell.prints(&["--format", "csv", "-c", script, "-o", file]), "first\n1\n");
        let rows = shell.prints(&["--format", "csv", "-c", &format!("FROM '{file}'")]);
        assert_eq!(rows, "k,l\nb,\"[5, NULL]\"\na,\"[2, NULL]\"\n");
    }
    shell.prints(&["-c", "SELECT v FROM 't.csv' WHERE v > 1", "-o", "t.csv"]);
    assert_eq!(shell.read("t.csv"), "v\n5\n2\n");
    shell.fails(&["-c", "CREATE TABLE u AS SELECT 3", "-o", "none.csv"], 1, "no statement gave a result");
}

fn failure_leaves_no_output() {
    let shell = Shell::new();
    shell.write("old.csv", "as it was");
    for file in ["new.parquet", "old.csv"] {
        shell.fails(&["-c", "SELECT 1", "-c", "SELECT 1 // (v - 2) FROM 't.csv'", "-o", file], 1, "zero");
    }
    assert_eq!((shell.files(), shell.read("old.csv").as_str()), (2, "as it was"));
}

fn a_profile_replaces_a_file_only_after_success() {
    let shell = Shell::new();
    let table = shell.read("t.csv");
    shell.fails(&["--profile", "t.csv", "-c", "SELECT 1", "-c", "SELECT 1 // (v - 2) FROM 't.csv'"], 1, "zero");
    assert_eq!((shell.files(), shell.read("t.csv")), (1, table));
    let sum = "SELECT sum(v) AS s FROM 't.csv'";
    assert_eq!(shell.prints(&["--profile", "t.csv", "--format", "csv", "-c", sum, "-c", sum]), "s\n8\ns\n8\n");
    assert_eq!(shell.read("t.csv").matches("total_ms").count(), 2);
}

fn errors_show_their_place() {
    let shell = Shell::new();
    shell.write("flights.csv", "arr_delay\n1\n");
    let exit = shell.run(&["--table", "flights=flights.csv", "-c", "SELECT median(arr_dealy) FROM flights"]);
    let expected = "\
error: no column `arr_dealy` in `flights`
  SELECT median(arr_dealy) FROM flights
                ^^^^^^^^^
help: did you mean `arr_delay`?
";
    assert_eq!((exit.status, exit.out.as_str(), exit.error.as_str()), (1, "", expected));
}

fn wrong_usage_exits_with_two() {
    let shell = Shell::new();
    shell.fails(&[], 2, "no SQL to run");
    let wrong = [
        ("--backend", "tpu"),
        ("--threads", "0"),
        ("--table", "t.csv"),
        ("--format", "xml"),
        ("--memory-limit", "lots"),
        ("-o", "out.xlsx"),
    ];
    for (flag, value) in wrong {
        shell.fails(&["-c", "SELECT 1", flag, value], 2, value);
    }
}

fn missing_files_are_named() {
    let shell = Shell::new();
    shell.fails(&["-f", "absent.sql"], 1, "absent.sql");
    shell.fails(&["--table", "t=absent.arrow", "-c", "FROM t"], 1, "absent.arrow");
    shell.fails(&["-c", "SELECT 1", "-o", "absent/out.csv"], 1, "`absent/out.csv`: its folder does not exist");
    shell.fails(&["-c", "SELECT 1", "--profile", "absent/profile.jsonl"], 1, "absent/profile.jsonl");
}

fn damaged_files_are_named() {
    let shell = Shell::new();
    for file in ["bad.parquet", "bad.arrow", "bad.csv"] {
        shell.write(file, b"PAR1 \xff and then nothing");
        shell.fails(&["-c", &format!("FROM '{file}'")], 1, &format!("cannot read `{file}`"));
    }
}

fn a_closed_pipe_is_no_failure() {
    let shell = Shell::new();
    for [flag, value] in [["--format", "table"], ["--format", "csv"], ["--format", "json"], ["-o", "-"]] {
        let mut child = shell.command(&[flag, value, "-c", "SELECT unnest(range(50000))"]).spawn().unwrap();
        drop(child.stdout.take());
        let exit = finish(child);
        assert_eq!((exit.status, exit.error.as_str()), (0, ""), "{value}");
    }
}

fn a_full_disk_is_a_failure() {
    let shell = Shell::new();
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let exit = finish(shell.command(&["-c", "FROM 't.csv'"]).stdout(full).spawn().unwrap());
    assert!(exit.status == 1 && exit.error.contains("No space left"), "{exit:?}");
}

fn an_output_may_fail_at_any_block() {
    let (shell, program) = (Shell::new(), std::env::current_exe().unwrap());
    let files = ["old.csv", "old.parquet", "old.arrow", "old.jsonl.gz", "old.csv.zst"];
    for file in files {
        shell.write(file, "as it was");
        let failures = (0..).take_while(|blocks| {
            // A limit on a file's size fails a write as a full disk does.
            let limited = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\"");
            let mut command = Command::new("sh");
            command.args(["-c", &limited, "sh"]).arg(&program).args(["-c", "FROM range(2500) t(i)", "-o", file]);
            command.env(PLAY_THE_COMMAND, "1").current_dir(&shell.0).stderr(Stdio::piped());
            let exit = finish(command.spawn().unwrap());
            if exit.status != 0 {
                assert!(
                    exit.status == 1 && exit.error.starts_with(&format!("error: cannot write `{file}`")),
                    "{exit:?}"
                );
                assert_eq!(shell.read(file), "as it was");
            }
            exit.status != 0
        });
        assert!(failures.count() > 2, "{file}");
        let total = format!("SELECT sum(i) AS s FROM '{file}'");
        assert_eq!(shell.prints(&["--format", "csv", "-c", &total]), "s\n3123750\n");
    }
    assert_eq!(shell.files(), 1 + files.len());
}

fn standard_input_can_be_a_table() {
    let shell = Shell::new();
    shell.prints(&["-c", "FROM 't.csv'", "-o", "t.parquet"]);
    let parquet = std::fs::read(shell.0.path().join("t.parquet")).unwrap();
    let inputs =
        [(&b"v\n3\n5\n"[..], "t"), (b"{\"v\": 8}", "read_json('-')"), (&parquet, "read_parquet('/dev/stdin')")];
    for (bytes, table) in inputs {
        let sql = format!("SELECT sum(v) AS s FROM {table}");
        let child = shell.command(&["--table", "t=-", "--format", "csv", "-c", &sql, "-c", &sql]).spawn().unwrap();
        child.stdin.as_ref().unwrap().write_all(bytes).unwrap();
        assert_eq!(finish(child).out, "s\n8\ns\n8\n", "{table}");
    }
}

fn warnings_go_to_standard_error() {
    let shell = Shell::new();
    shell.write("odd.csv", "n\n1\n2\n\x1b[2J\n");
    let exit = shell.run(&["--format", "csv", "-c", "SELECT max(n) AS m FROM 'odd.csv'"]);
    let warning = "warning: column `n` of `odd.csv` is read as text, because line 4 holds `\\u{1b}[2J`";
    assert!(exit.status == 0 && exit.out == "m\n2\n" && exit.error.starts_with(warning), "{exit:?}");
}

fn doctor_says_what_mends_what_is_missing() {
    let shell = Shell::new();
    let report = |cache: &str| {
        let mut doctor = shell.command(&["doctor"]);
        finish(doctor.env("CUDA_VISIBLE_DEVICES", "").env("SEGFUSE_CACHE_DIR", cache).spawn().unwrap()).out
    };
    let (usable, unusable) = (report("kernels"), report("t.csv/kernels"));
    assert!(
        ["driver", "missing GPU", "NVRTC", "ok      cache  kernels: 0 kernels"]
            .iter()
            .all(|part| usable.contains(part)),
        "{usable}"
    );
    assert!(usable.ends_with("Queries run on the CPU, which needs nothing more.\n"), "{usable}");
    assert!(unusable.contains("missing cache") && unusable.contains("export SEGFUSE_CACHE_DIR="), "{unusable}");
}

/// Unloading it crashes only now and then, so this reads the loader's own log.
fn nvrtc_is_never_unloaded() {
    let log = finish(Shell::new().command(&["doctor"]).env("LD_DEBUG", "files").spawn().unwrap()).error;
    let says = |event| log.lines().any(|line| line.contains("libnvrtc") && line.contains(event));
    assert!(says("generating link map") && !says("destroying link map"), "{log}");
}

fn help_and_completions_know_the_flags() {
    let shell = Shell::new();
    for arguments in [&["--help"][..], &["completions", "bash"], &["completions", "zsh"], &["completions", "fish"]] {
        let text = shell.prints(arguments);
        assert!(text.contains("gpu-memory-limit") && text.contains("doctor"), "{text}");
    }
    assert!(shell.prints(&["-h"]).contains("Examples:"));
}

fn a_missing_gpu_is_an_error_only_when_asked_for() {
    let shell = Shell::new();
    let run = |backend| {
        let mut command =
            shell.command(&["--backend", backend, "--format", "csv", "-c", "SELECT sum(v) AS s FROM 't.csv'"]);
        finish(command.env("CUDA_VISIBLE_DEVICES", "").spawn().unwrap())
    };
    let (asked, auto) = (run("gpu"), run("auto"));
    assert!(asked.status == 1 && asked.error.contains("no usable GPU") && asked.out.is_empty(), "{asked:?}");
    assert_eq!((auto.status, auto.out.as_str(), auto.error.as_str()), (0, "s\n8\n", ""));
}

fn the_kernel_cache_may_be_unwritable() {
    let shell = Shell::new();
    let mut command = shell.command(&["--backend", "gpu", "--format", "csv", "-c", "SELECT sum(v) AS s FROM 't.csv'"]);
    let exit = finish(command.env("SEGFUSE_CACHE_DIR", "t.csv/kernels").spawn().unwrap());
    assert_eq!((exit.status, exit.out.as_str(), exit.error.as_str()), (0, "s\n8\n", ""));
}

/// On one thread, this sort is worth the GPU's start.
fn auto_does_without_nvrtc() {
    let (shell, table) = (Shell::new(), "CREATE TABLE t AS FROM range(15000000) r(i)");
    let sort = "SELECT i FROM t ORDER BY i DESC OFFSET 14999999";
    let mut command = shell.command(&["--threads", "1", "--format", "csv", "-c", table, "-c", sort, "-c", sort]);
    let exit = finish(command.env("SEGFUSE_NVRTC", "absent.so").spawn().unwrap());
    assert_eq!((exit.status, exit.out.as_str()), (0, "i\n0\ni\n0\n"));
    assert!(exit.error.matches("warning: ").count() == 1 && exit.error.contains("absent.so"), "{exit:?}");
}

fn profile(backend: Backend) {
    let (shell, backend) = (Shell::new(), backend.to_string());
    let script = "CREATE TABLE u AS FROM 't.csv'; SELECT median(v) FROM u GROUP BY k";
    shell.prints(&["--backend", &backend, "--profile", "profile.jsonl", "-c", script]);
    let lines: Vec<Value> = shell.read("profile.jsonl").lines().map(|line| line.parse().unwrap()).collect();
    let [load, query] = &lines[..] else { panic!("{lines:?}") };

    let stages = query["stages"].as_array().unwrap().iter().map(|stage| json!([stage["kind"], stage["backend"]]));
    assert_eq!(stages.collect::<Value>(), json!([["partition", backend], ["program", backend]]));
    assert!(query["total_ms"].as_f64() > Some(0.0) && query["compile_ms"].is_number(), "{query}");
    for counter in [&load["bytes_to_device"], &query["kernel_launches"], &query["host_syncs"], &query["bytes_to_host"]]
    {
        assert_eq!(counter.as_u64().unwrap() > 0, backend == "gpu", "{load} {query}");
    }
}
