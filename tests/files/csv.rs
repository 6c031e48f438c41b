//! CSV is read as it was meant. What is refused is in `errors.rs`.

use libtest_mimic::Trial;

use super::Folder;
use crate::support::trials;

pub fn trials() -> Vec<Trial> {
    trials!["files::csv":
        every_way_of_saving_gives_the_same_table,
        text_stays_as_it_is,
        numbers,
        dates,
        lists,
        headers,
        options,
        late_values_decide_the_type,
        line_breaks_in_quotes_cross_any_cut,
        doubt_waits_until_the_column_is_used,
        a_stray_value_gives_a_warning,
        a_first_row_that_may_be_either_is_refused,
        rows_that_may_be_none_give_a_warning,
    ]
}

const CLEAN: &str = "city,sold,price,day\nOslo,3,1250.5,2024-01-31\nSão Paulo,,0.25,2024-02-01\nLima,-8,7,2024-02-02\n";

#[track_caller]
fn read_as(cases: &[(&str, &str)]) {
    for (contents, expected) in cases {
        assert_eq!(Folder::new().with("t.csv", contents).rows("FROM '@/t.csv'"), *expected, "{contents:?}");
    }
}

fn every_way_of_saving_gives_the_same_table() {
    let each_line = |change: fn(&str) -> String| CLEAN.lines().map(|line| change(line) + "\n").collect::<String>();
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{}", CLEAN.replace(',', "\t").replace('\n', "\r\n")).encode_utf16().flat_map(bytes).collect()
    };
    let european = CLEAN.replace(',', ";").replace('.', ",");
    let texts = [
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.trim_end().into(),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', ";"),
        european.replace("1250", "1.250"),
        european.replace("1250", "1\u{a0}250"),
        format!("sep=;\n{european}"),
        european,
        CLEAN.replace("1250.5", "\"1,250.5\""),
        CLEAN.replace(',', " , ").replace('\n', " \n"),
        each_line(|line| format!("\"{}\"", line.replace(',', "\",\""))),
        each_line(|line| format!("\"{}\"", line.replace(',', "\", \""))),
        each_line(|line| format!(",{line},")),
        format!("\n{}\n  \n", CLEAN.replace("\nLima", "\n\nLima")),
        format!("{},,,\n,,,\n", CLEAN.replace("\nLima", "\n,,,\nLima")),
        format!("Sales report\n\n{CLEAN}"),
        format!("Sales, by city\nExported on 1 March\n{CLEAN}"),
        format!("Sales report,,,\n,,,\n{CLEAN}"),
        format!("# Exported: 2024-03-01\n# Source: shop\n{CLEAN}"),
        format!("# Sold, by city, price, day\n# By hand, in haste, on paper, at night, alone\n{CLEAN}"),
        format!("Report,Sales,,\nExported,2024-03-01,,\n,,,\n{CLEAN}"),
        format!("2024,,,\n{CLEAN}"),
        CLEAN.replace(",,", ",NA,"),
        CLEAN.replace(",,", ",NULL,"),
        CLEAN.replace(",,", ",#N/A,"),
        CLEAN.replace("-8", "\u{2212}8"),
    ];
    let files = texts.into_iter().map(String::into_bytes).chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]);
    for contents in files {
        let shown = String::from_utf8_lossy(&contents).into_owned();
        let folder = Folder::new().with("T.CSV", contents);
        let outcome = folder.run("FROM '@/T.CSV'").unwrap_or_else(|error| panic!("{shown:?}: {error}"));
        let names: Vec<_> = outcome.batches()[0].schema().fields().iter().map(|field| field.name().clone()).collect();
        let expected = "'Oslo' 3 1250.5 '2024-01-31'; 'São Paulo' NULL 0.25 '2024-02-01'; 'Lima' -8 7.0 '2024-02-02'";
        assert_eq!(
            (names.join(" "), crate::support::printed(outcome.batches())),
            ("city sold price day".into(), expected.into()),
            "{shown:?}"
        );
    }
}

fn text_stays_as_it_is() {
    read_as(&[
        ("a,b\n-8,NA\nNA,NO\nNULL,\n 2 ,\"\"\n", "-8 'NA'; NULL 'NO'; NULL NULL; 2 ''"),
        ("a,b\n\"x,\"\"y\"\"\nz\",5\" disk\n", "'x,\"y\"\nz' '5\" disk'"),
        ("a,b\n\" x \",'y'\n", "' x ' ''y''"),
        ("city\nNew York\nSan Jose\nLos Angeles\n", "'New York'; 'San Jose'; 'Los Angeles'"),
        ("id,tags\n1,a;b;c\n2,d;e;f\n3,g;h;i\n", "1 'a;b;c'; 2 'd;e;f'; 3 'g;h;i'"),
        ("zip,phone\n01234,+14155550123\n12345,+14155550124\n", "'01234' '+14155550123'; '12345' '+14155550124'"),
        ("version,address,score\n1.2.10,10.100.200.250,2:10\n", "'1.2.10' '10.100.200.250' '2:10'"),
        ("a,b\nx,y\n,\n", "'x' 'y'; NULL NULL"),
    ]);
}

fn numbers() {
    read_as(&[
        ("a\n1\n\n3\n", "1; NULL; 3"),
        ("a,b,c\n1,nan,TRUE\n2.5e3,-inf,false\n.5,+3.,True\n", "1.0 NaN true; 2500.0 -inf false; 0.5 3.0 true"),
        ("big,huge\n18446744073709551615,123456789012345678901\n", "18446744073709551615 '123456789012345678901'"),
        (
            "a,b\n-9223372036854775808,-1\n0,18446744073709551615\n",
            "-9223372036854775808 '-1'; 0 '18446744073709551615'",
        ),
        ("a,b\n1.234,x\n", "1.234 'x'"),
        ("a;b\n1.234;0,5\n", "1234 0.5"),
        ("a;b\n1.234;0.5\n", "1.234 0.5"),
        ("a,b\n\"1,234\",x\n\"1,234,567\",y\n", "1234 'x'; 1234567 'y'"),
        ("a;b\n1,5;2,5\n3,5;4,5\n", "1.5 2.5; 3.5 4.5"),
    ]);
}

fn dates() {
    let spellings = [
        "2024/01/31",
        "31/01/2024",
        "1/31/2024",
        "31.01.2024",
        "31-01-2024",
        "1/31/24",
        "31 Jan 2024",
        "31-JAN-24",
        "\"January 31, 2024\"",
        "Jan 31 2024",
    ];
    for date in spellings {
        read_as(&[(&format!("n,d\n1,{date}\n"), "1 '2024-01-31'")]);
    }
    read_as(&[
        ("d\n01/02/2024\n13/02/2024\n", "'2024-02-01'; '2024-02-13'"),
        ("d\n01/02/2024\n02/13/2024\n", "'2024-01-02'; '2024-02-13'"),
        ("d,e\n01/02/2024,13/02/2024\n", "'2024-02-01' '2024-02-13'"),
        ("d\n01.02.2024\n", "'2024-02-01'"),
        ("d\n2023-02-29\n", "'2023-02-29'"),
        ("t\n2024-02-29 23:59:58.5\nNA\n2024-03-01\n", "'2024-02-29T23:59:58.500'; NULL; '2024-03-01T00:00:00'"),
        ("t\n1/31/2024 12:05 AM\n1/31/2024 1:05:09 pm\n", "'2024-01-31T00:05:00'; '2024-01-31T13:05:09'"),
        (
            "t\n2024-01-01T01:00:00+02:00\n2024-01-01 01:00:00-0530\n2024-01-01 01:00:00 UTC\n",
            "'2023-12-31T23:00:00Z'; '2024-01-01T06:30:00Z'; '2024-01-01T01:00:00Z'",
        ),
        ("t\n1969-12-31 23:59:59.123456789\n", "'1969-12-31T23:59:59.123456789'"),
    ]);
}

fn lists() {
    read_as(&[
        ("k,xs\n1,\"[1, 2]\"\n2,[]\n3,\n4,\"[NULL,-4]\"\n", "1 [1, 2]; 2 []; 3 NULL; 4 [NULL, -4]"),
        ("k;xs\n1;[1, 2, 3]\n2;[0.5, nan, None]\n", "1 [1.0, 2.0, 3.0]; 2 [0.5, NaN, NULL]"),
        ("k,xs\n1,[1.  2.5]\n", "1 [1.0, 2.5]"),
        ("k,xs\n1,\"[[1, 2], [], NULL]\"\n", "1 [[1, 2], [], NULL]"),
        ("k,xs\n1,\"['a, b', 'it\\'s', '', None, \"\"NULL\"\"]\"\n", "1 ['a, b', 'it's', '', NULL, 'NULL']"),
        ("k,xs\n1,[draft]\n2,[1]\n", "1 '[draft]'; 2 '[1]'"),
    ]);
}

fn headers() {
    let cases = [
        ("x,1\ny,2\n", "column0 column1", 2),
        ("1,2.5\n", "column0 column1", 1),
        ("01234,2024-01-31\n12345,2024-02-01\n", "column0 column1", 2),
        ("a,b\n", "a b", 0),
        ("\u{feff}a,, c\n1,2,3\n", "a column1 c", 1),
        (",a\n0,5\n1,6\n", "column0 a", 2),
        ("Title,\n,\na,b\n1,2\n", "a b", 1),
        ("Sales, by city\n\na,b\n1,x\n", "a b", 1),
        ("a,b\n\nx,NA\ny,2\n", "a b", 2),
        ("a,A,a\n1,2,3\n", "a A_1 a_2", 1),
        ("id,2019\n1,5\n", "id 2019", 1),
        ("#id,name\n1,x\n2,y\n", "#id name", 2),
        ("a,b\n1,2,\n3,4,\n", "a b", 2),
        (",0\n0,1.5\n1,2.5\n", "column0 0", 2),
        (",0,1\n0,7,3\n", "column0 0 1", 1),
        (",,v\na,x,1\na,y,2\n", "column0 column1 v", 2),
        ("\"2019\",\"2020\"\n5,6\n", "2019 2020", 1),
        ("\"1,234\",x\n5,y\n", "column0 column1", 2),
        ("1,2,3\n4,5,6\n", "column0 column1 column2", 2),
        ("0,1\n0,2\n", "column0 column1", 2),
        ("Ann,1950,2010\nBob,1948,2021\n", "column0 column1 column2", 2),
        ("#k,v\nx,-\ny,2\n", "#k v", 2),
        ("\"[1, 2]\";x\n[3];y\n", "column0 column1", 2),
        ("# of items,name\n1,x\n", "# of items name", 1),
    ];
    for (contents, names, rows) in cases {
        let folder = Folder::new().with("t.csv", contents);
        let found = folder.rows("DESCRIBE '@/t.csv'");
        let found: Vec<_> = found.split("; ").flat_map(|row| row.split('\'').nth(1)).collect();
        assert_eq!(
            (found.join(" "), folder.rows("SELECT count(*) FROM '@/t.csv'")),
            (names.into(), rows.to_string()),
            "{contents:?}"
        );
    }
}

fn options() {
    let cases: [(&[u8], _, _); 24] = [
        (b"a b\n1 2\n", "delim = ' '", "1 2"),
        (b"a\tb,c\n1\t2,3\n", "sep = '\\t', all_varchar = true", "'1' '2,3'"),
        (b"a,b\nx,y\n", "header = false", "'a' 'b'; 'x' 'y'"),
        (b"1,2\n3,4\n", "header := true", "3 4"),
        (b"x,y\n\"\na,b\n1,2\n", "skip = 2", "1 2"),
        (b"a,b\n'x,y',\"z\n", "quote = ''''", "'x,y' '\"z'"),
        (b"a,b\n\"x,y\n", "quote = ''", "'\"x' 'y'"),
        (b"a,b\n\"x\\\"y\\\\\",1\n", "escape = '\\'", "'x\"y\\' 1"),
        (b"a,b\n1,2\n# no, \"row\n3,4\n", "comment = '#'", "1 2; 3 4"),
        (b"a,b\n-999,NA\n1,?\n", "nullstr = ['-999', 'NA']", "NULL NULL; 1 '?'"),
        (b"a,b\n1,\"\"\n2,x\n", "allow_quoted_nulls = true", "1 NULL; 2 'x'"),
        (b"a,b\n007,1\n", "types = {'a': 'INTEGER', 'B': 'VARCHAR'}", "7 '1'"),
        (b"a,b\n1,\"[x, y z]\"\n", "types = ['DOUBLE', 'VARCHAR[]']", "1.0 ['x', 'y z']"),
        (b"1,yes\n", "columns = {'n': 'UTINYINT', 'ok': 'BOOLEAN'}, auto_detect = false", "1 true"),
        (b"d\n01/02/2024\n", "dateformat = '%d/%m/%Y'", "'2024-02-01'"),
        (
            b"d,t\n20240131,01/02/2024 10:30\n",
            "dateformat = '%Y%m%d', timestampformat = '%m/%d/%Y %H:%M'",
            "'2024-01-31' '2024-01-02T10:30:00'",
        ),
        (b"a,b\n\"1,5\",x\n", "decimal_separator = ','", "1.5 'x'"),
        (b"a;b\n1,234;x\n", "thousands = ','", "1234 'x'"),
        (b"a\ncaf\xe9\n", "encoding = 'latin-1'", "'café'"),
        (b"a\0\n\0x\0\n\0", "encoding = 'utf-16'", "'x'"),
        (b"a,b\n1, x \n", "keep_spaces = true, sample_size = -1", "1 ' x '"),
        (b"a,b\n1,2\n,\n", "skip_empty_rows = false", "1 2; NULL NULL"),
        (b"a,b,c\n1\n2\n3,4,5\n", "null_padding = true", "1 NULL NULL; 2 NULL NULL; 3 4 5"),
        (b"a,b\n1,2\n3\nx,4\n5,6,7\n8,9\n", "ignore_errors = true, types = {'a': 'INT'}", "1 2; 8 9"),
    ];
    for (contents, options, expected) in cases {
        assert_eq!(
            Folder::new().with("t", contents).rows(&format!("FROM read_csv('@/t', {options})")),
            expected,
            "{options}"
        );
    }
    let named = Folder::new().with("t.tsv", "a,b\tc\n1,5\t2\n");
    assert_eq!(named.rows("SELECT x, c FROM read_csv('@/t.tsv', names = ['x'])"), "1.5 2");
}

fn late_values_decide_the_type() {
    let folder = Folder::new().with("t.csv", format!("a,b\n{}0.5,02\n", "1,2\n".repeat(1_000_001)));
    assert_eq!(folder.rows("SELECT sum(a), min(b), count(*) FROM '@/t.csv'"), "1000001.5 '02' 1000002");
}

/// Within the quotes stand lines that look like rows, and one value is longer than several stretches.
fn line_breaks_in_quotes_cross_any_cut() {
    let repeats = |row: usize| if row == 7000 { 150_000 } else { row % 9 };
    let rows: String =
        (0..20_000).map(|row| format!("{row},\"{}\"\r\n", "5,\"\"x\"\"\r\n".repeat(repeats(row)))).collect();
    let folder = Folder::new().with("t.csv", format!("id,note\r\n{rows}"));
    let outcome = folder.run("FROM '@/t.csv'").unwrap();
    let expected = (0..20_000).map(|row| format!("{row} '{}'", "5,\"x\"\r\n".repeat(repeats(row))));
    assert!(crate::support::printed(outcome.batches()) == expected.collect::<Vec<_>>().join("; "));
}

fn doubt_waits_until_the_column_is_used() {
    let folder = Folder::new().with("t.csv", "day,n\n01/02/2024,5\n");
    assert_eq!(folder.rows("SELECT sum(n) FROM '@/t.csv'"), "5");
    folder.refuses("SELECT max(day) FROM '@/t.csv'", "the day or the month first");
}

fn a_stray_value_gives_a_warning() {
    let folder = Folder::new().with("t.csv", "n,price,share,word\n1,10,5%,a\n2,#DIV/0!,12%,7\n3,9,7%,b\n");
    let warnings =
        |columns| folder.run(&format!("SELECT {columns} FROM '@/t.csv'")).unwrap().profile().warnings().join("\n");
    assert!(warnings("max(price)").contains("is read as text, because line 3 holds `#DIV/0!`"));
    assert!(warnings("max(share)").contains("line 2 holds `5%`"));
    assert_eq!(warnings("max(n), max(word)"), "");
}

fn a_first_row_that_may_be_either_is_refused() {
    let tables = [
        "0,1,2\n1.5,2.5,3.5\n",
        "0,1\nx,5\n",
        ",0\n2024-01-31,5\n",
        "region,1,2,3\nNorth,10,25,3\n",
        "land,2010,2005,\nPeru,5.5,6,\n",
        "x,NA\ny,2\n",
        "x,y,\nu,v,2\n",
    ];
    for contents in tables {
        let folder = Folder::new().with("t.csv", contents);
        folder.refuses("FROM '@/t.csv'", "line 1 may be the header or a row");
        let rows = |header| folder.rows(&format!("SELECT count(*) FROM read_csv('@/t.csv', header = {header})"));
        assert_eq!([rows(true), rows(false)], ["1", "2"], "{contents:?}");
    }
    let names = Folder::new().with("t.csv", "name\nSmith, J\nDoe, A\n");
    names.refuses("FROM '@/t.csv'", "line 1 may be a title or the header");
    assert_eq!(names.rows("FROM read_csv('@/t.csv', delim = ';')"), "'Smith, J'; 'Doe, A'");
}

fn rows_that_may_be_none_give_a_warning() {
    let gaps = format!("k,v\n{}x,9\nx,10\n", "x,-\n".repeat(100));
    let cases = [
        ("Staff,,\nAnn,x,y\nBob,u,v\n", Some("is taken for a title")),
        ("Staff\n\nname,city\nBob,Oslo\n", None),
        ("Staff\nname,age\nBob,7\n", None),
        ("k,v\r\nx,1\r\n\"Total:\",1\r\n,\r\n", Some("looks like totals")),
        ("k,v\nTotal,1\nTotal Recall,2\n", None),
        (&gaps, Some("line 2 holds `-`")),
    ];
    for (contents, expected) in cases {
        let warnings =
            Folder::new().with("t.csv", contents).run("FROM '@/t.csv'").unwrap().profile().warnings().join("\n");
        assert!(expected.map_or(warnings.is_empty(), |it| warnings.contains(it)), "{contents:?}: {warnings}");
    }
}
