//! CSV is read right, or refused with the cause.

use libtest_mimic::Trial;
use segfuse::Backend;

use super::Scratch;
use crate::support::trials;

pub fn trials() -> Vec<Trial> {
    trials!["files::csv": values_are_read_as_meant, late_values_decide_the_type, other_dialects_are_refused]
}

fn values_are_read_as_meant() {
    let cases = [
        ("\u{feff}a,b\r\n1,x\r\n\r\n2,y", "1 'x'; 2 'y'"),
        ("a,b\r1,x\r2,y\r", "1 'x'; 2 'y'"),
        ("a,b\n-8,NA\nNA,NO\nNULL,\n 2 ,\"\"\n", "-8 'NA'; NULL 'NO'; NULL NULL; 2 ''"),
        ("a\n1\n\n3\n", "1; NULL; 3"),
        ("a,b\n\"x,\"\"y\"\"\nz\",5\" disk\n", "'x,\"y\"\nz' '5\" disk'"),
        ("a,b,c\n1,nan,TRUE\n2.5e3,-inf,false\n", "1.0 NaN true; 2500.0 -inf false"),
        (
            "zip,big,huge\n01234,18446744073709551615,123456789012345678901\n",
            "'01234' 18446744073709551615 '123456789012345678901'",
        ),
        (
            "d,t\n2024-02-29,2024-02-29 23:59:58.5\nNA,2024-03-01\n",
            "'2024-02-29' '2024-02-29T23:59:58.500'; NULL '2024-03-01T00:00:00'",
        ),
        ("t\n2024-01-01T01:00:00+02:00\n", "'2023-12-31T23:00:00Z'"),
        ("d\n01/02/2024\n", "'01/02/2024'"),
        ("a,b\n", ""),
    ];
    for (contents, expected) in cases {
        assert_eq!(Scratch::new("t.CSV", contents).all().unwrap(), expected, "{contents:?}");
    }
    let named = Scratch::new("t.csv", "\u{feff}a,, c\n1,2,3\n").query(Backend::Cpu, "SELECT a, column1, c FROM t");
    assert_eq!(named.unwrap(), "1 2 3");
}

/// The file is longer than one batch.
fn late_values_decide_the_type() {
    let row = format!("1,2,{}\n", "x".repeat(1000));
    let file = Scratch::new("t.csv", format!("a,b,filler\n{}0.5,two,x\n", row.repeat(20_000)));
    assert_eq!(file.query(Backend::Cpu, "SELECT sum(a), max(b), count(*) FROM t").unwrap(), "20000.5 'two' 20001");
}

fn other_dialects_are_refused() {
    let cases: [(&[u8], _); 11] = [
        (b"", "empty"),
        (b"a;b\n1,5;2\n", "separated by ';'"),
        (b"a\tb\n1\t2\n", "separated by '\\t'"),
        (b"\xff\xfea\0\n\0", "line 1 is not UTF-8"),
        (b"a\nx\n\xe9\n", "line 3 is not UTF-8"),
        (b"x,1\ny,2\n", "no header"),
        (b"Title\na,b\n1,2\n", "line 2 has 2 values"),
        (b"Title,,\na,b,c\n1,2,3\n", "looks like a title"),
        (b"a,b\n1,2\n3", "line 3 has 1 values"),
        (b"a,b\n1,\"x\n2,y\n", "line 2 opens a quote"),
        (b"a,b\n\"1\"x,2\n", "line 2 has something other than a comma"),
    ];
    for (contents, cause) in cases {
        let message = Scratch::new("odd.csv", contents).all().unwrap_err().to_string();
        assert!(message.contains("odd.csv") && message.contains(cause), "{message}");
    }
}
