//! Random tables and rules.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Engine, Lab, Table, merged};

/// Values that lie close together, or that some engine is known to confuse.
pub fn pool(ty: &str) -> &'static [&'static str] {
    match ty {
        "int" => &["0", "1", "-1", "2", "7", "10", "11", "-12", "100", "2147483647", "-2147483648"],
        "bigint" => &[
            "0",
            "1",
            "-1",
            "10",
            "11",
            "4294967296",
            "9007199254740992",
            "9007199254740993",
            "9223372036854775807",
            "-9223372036854775808",
        ],
        "number(12,2)" => {
            &["0", "0.1", "-0.1", "0.5", "1", "1.01", "1.1", "7", "10", "10.5", "-12", "100", "9999999999.99"]
        }
        "decimal(30,14)" => {
            &["0", "0.1", "0.5", "1", "1.00000000000001", "1.01", "10", "-12", "9007199254740993", "0.00000000000001"]
        }
        "double" => &[
            "0",
            "-0.0",
            "0.1",
            "0.5",
            "1",
            "1.01",
            "1.0101",
            "1.1",
            "-1",
            "10",
            "10.5",
            "11",
            "-12",
            "0.30000000000000004",
            "9007199254740992",
            "1e15",
            "1e-7",
            "1.5e300",
            "NaN",
            "Infinity",
            "-Infinity",
        ],
        "bool" => &["true", "false"],
        "date" => &["2026-03-01", "2026-03-02", "2024-02-29", "1969-12-31"],
        "timestamp" => &[
            "2026-03-01 00:00:00",
            "2026-03-01 00:00:00.000001",
            "2026-03-01 00:00:02",
            "2026-02-28 23:59:59.5",
            "2026-03-02 00:00:00",
            "1969-12-31 23:59:59.999999",
        ],
        _ => &[
            "",
            " ",
            "a",
            "A",
            "a ",
            " a",
            "\u{a0}a\n",
            "b",
            "ab",
            "é",
            "É",
            "e",
            "a|b",
            "~",
            "1:a",
            "o'b\\",
            "N/A",
            "1",
            "10",
            "007",
            "7",
            "-12",
            "1.0",
            "0.5",
            "1e1",
            "$10",
            "12-34",
            "34/12",
            "true",
            "T",
            "2026-03-01",
            "01/03/2026",
            "2026-03-01T00:00:02",
            "🙂",
        ],
    }
}

const NUMBERS: &[&str] = &["int", "bigint", "number(12,2)", "decimal(30,14)", "double"];
const INSTANTS: &[&str] = &["date", "timestamp"];

#[derive(Debug)]
pub struct Column {
    pub name: String,
    pub types: [&'static str; 2],
    pub rule: Value,
}

/// A row as text, with `None` for NULL.
pub type StoredRow = Vec<Option<String>>;

/// The source's rows and the target's.
pub type Sides = [Vec<StoredRow>; 2];

/// The column that a window goes by. It holds integers.
pub const TIME: &str = "w";
/// The column that a `where` goes by. It leaves out the rows where this is 0 or NULL.
pub const FILTER: &str = "f";
/// The column that `totals` adds up.
pub const AMOUNT: &str = "m";
/// The first key column of a large table. It cuts the table into parts that can be judged one by one.
pub const PART: &str = "n";

/// The tables from which a baseline is saved.
#[derive(Debug)]
pub struct Accepted {
    pub rows: Sides,
    /// Without digests, its entries accept any values.
    pub has_digests: bool,
}

#[derive(Debug, Default)]
pub struct Scenario {
    pub key_count: usize,
    pub columns: Vec<Column>,
    pub rows: Sides,
    /// With a `key_count` of 0 there is no key, and rows may repeat anyway.
    pub keys_may_repeat: bool,
    /// The window's `since` and `until`.
    pub window: Option<[Option<i64>; 2]>,
    /// Whether each side has a `where`.
    pub is_filtered: [bool; 2],
    /// The percentage of the keys that a sample takes, and its seed.
    pub sample: Option<(u64, u64)>,
    /// Groups are compared in place of rows, and the key's columns make a group.
    pub has_totals: bool,
    pub segments: Vec<String>,
    pub baseline: Option<Accepted>,
    /// With a recheck, what the tables hold after its wait.
    pub rows_after_wait: Option<Sides>,
}

pub struct Dice {
    pub rng: Rng,
    pub engines: [Engine; 2],
}

impl Dice {
    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())].clone()
    }

    pub fn one_in(&mut self, times: u8) -> bool {
        self.rng.u8(..times) == 0
    }

    fn ty(&mut self, options: &[&'static str]) -> &'static str {
        let has_sqlite = self.engines.contains(&Engine::Sqlite);
        self.pick(&options.iter().copied().filter(|ty| !(has_sqlite && ty.starts_with("decimal"))).collect::<Vec<_>>())
    }

    pub fn value(&mut self, ty: &str) -> Option<String> {
        let is_finite_only = self.engines.iter().any(|engine| matches!(engine, Engine::Mysql | Engine::Sqlite));
        let text = self.pick(pool(ty));
        (!self.one_in(8) && !(is_finite_only && (text == "NaN" || text.ends_with("Infinity")))).then(|| text.to_owned())
    }

    /// Each group adds one of its settings now and then.
    pub fn rule(&mut self, groups: &[Value]) -> Value {
        groups.iter().fold(json!({}), |rule, group| match self.one_in(3) {
            true => merged(rule, &self.pick(group.as_array().unwrap())),
            false => rule,
        })
    }

    pub fn key(&mut self) -> ([&'static str; 2], Value) {
        match self.rng.u8(..4) {
            0 => (
                ["text"; 2],
                self.rule(&[json!([{"case_insensitive": true}, {"whitespace_mode": "both"}, {"null_values": ["a"]}])]),
            ),
            1 => ([self.ty(&["double", "date", "timestamp"]); 2], json!({})),
            _ => ([0, 1].map(|_| self.ty(&NUMBERS[..4])), json!({})),
        }
    }

    pub fn column(&mut self) -> ([&'static str; 2], Value) {
        let nulls = json!([{"treat_null_as_equal": false}, {}]);
        let tolerances = [
            json!([{"absolute_tolerance": 0.01}, {"absolute_tolerance": 0.5}, {"absolute_tolerance": 1}]),
            json!([{"relative_tolerance": 0.1}, {"relative_tolerance": 0.01}]),
        ];
        let edits = [
            json!([{"regex_replace": {"[$,]": ""}}, {"regex_replace": {r"(\d+)-(\d+)": "${2}/${1}"}}, {"regex_replace": {"^0+": "", r"\s+$": "_"}}]),
            json!([{"whitespace_mode": "left"}, {"whitespace_mode": "right"}, {"whitespace_mode": "both"}]),
            json!([{"case_insensitive": true}]),
            json!([{"value_map": {"a": "b", "b": "ab", "": "1"}}]),
        ];
        let (mut types, groups): ([&str; 2], Vec<Value>) = match self.rng.u8(..10) {
            0..=2 => {
                let others = [
                    json!([{"null_values": [-12, 0.5]}]),
                    json!([{"cast_to": "Int64"}, {"cast_to": "Float64"}, {"cast_to": "Boolean"}, {}]),
                ];
                ([self.ty(NUMBERS), self.ty(NUMBERS)], [tolerances, others].concat())
            }
            3..=5 => {
                let others = [
                    json!([{"null_values": ["N/A", ""]}]),
                    json!([{"pad_zeros": 3}, {"max_levenshtein_distance": 1}, {}, {}]),
                ];
                (["text"; 2], [&edits[..], &others].concat())
            }
            6 => (
                [self.ty(INSTANTS), self.ty(INSTANTS)],
                vec![json!([{"time_tolerance": "2s"}, {"cast_to": "Date"}, {"cast_to": "Datetime"}])],
            ),
            7 => (["bool", self.ty(&["bool", "int", "number(12,2)", "double"])], vec![]),
            8 => (["text", self.ty(&["int", "number(12,2)", "double", "date", "timestamp"])], edits[..2].to_vec()),
            _ => {
                let (other, conversion) = self.pick(&[
                    ("int", json!({"pad_zeros": 3})),
                    ("int", json!({"cast_to": "Int64"})),
                    ("double", json!({"cast_to": "Float64", "absolute_tolerance": 0.5})),
                    ("text", json!({"cast_to": "Float64"})),
                    ("date", json!({"datetime_format": "%d/%m/%Y"})),
                ]);
                return (["text", other], merged(self.rule(&edits[..2]), &conversion));
            }
        };
        self.rng.shuffle(&mut types);
        (types, self.rule(&[groups, vec![nulls]].concat()))
    }
}

impl Scenario {
    pub fn new(seed: u64, engines: [Engine; 2]) -> Self {
        let mut dice = Dice { rng: Rng::with_seed(seed), engines };
        let key_count = dice.rng.usize(1..=3);
        let width = key_count + dice.rng.usize(1..=3);
        let mut column = |at: usize| {
            let (types, rule) = if at < key_count { dice.key() } else { dice.column() };
            Column { name: format!("c{at}"), types, rule }
        };
        let columns: Vec<Column> = (0..width).map(&mut column).collect();
        Self::with_rows(key_count, columns, &mut dice)
    }

    /// A scenario whose columns hold counts from 1970 and base64, which many backends leave to another strategy.
    pub fn encoded(seed: u64, engines: [Engine; 2]) -> Self {
        let mut dice = Dice { rng: Rng::with_seed(seed), engines };
        let unit = dice.pick(&["days", "seconds", "microseconds"]);
        let columns = [
            (["int"; 2], json!({})),
            (["int", dice.ty(&["int", "date", "timestamp"])], json!({"epoch_unit": unit})),
            (["text", dice.ty(&["text", "timestamp"])], json!({"epoch_unit": "seconds"})),
            (["text"; 2], json!({"binary_format": "base64"})),
        ];
        let named = |(at, (types, rule))| Column { name: format!("c{at}"), types, rule };
        Self::with_rows(1, columns.into_iter().enumerate().map(named).collect(), &mut dice)
    }

    /// Draws up to 40 rows for each side. Most are copies, and a few repeat a key.
    pub fn with_rows(key_count: usize, columns: Vec<Column>, dice: &mut Dice) -> Self {
        let mut rows = Sides::default();
        for _ in 0..dice.rng.usize(..40) {
            let source: Vec<_> = columns.iter().map(|column| dice.value(column.types[0])).collect();
            let mut copy = |(at, column): (usize, &Column)| {
                let fits = source[at].as_deref().is_none_or(|text| pool(column.types[1]).contains(&text));
                if fits && (at < key_count || !dice.one_in(3)) {
                    source[at].clone()
                } else {
                    dice.value(column.types[1])
                }
            };
            let target: Vec<_> = columns.iter().enumerate().map(&mut copy).collect();
            for (side, row) in [source, target].into_iter().enumerate() {
                let repeats = rows[side].iter().any(|earlier| earlier[..key_count] == row[..key_count]);
                if !dice.one_in(10) && (!repeats || dice.one_in(200)) {
                    rows[side].push(row);
                }
            }
        }
        dice.rng.shuffle(&mut rows[1]);
        Self { key_count, columns, rows, ..Self::default() }
    }

    /// A scenario with no key or with repeated keys, or within a window, or both.
    pub fn untidy(seed: u64, engines: [Engine; 2]) -> Self {
        let mut scenario = Self::new(seed, engines);
        let mut dice = Dice { rng: Rng::with_seed(!seed), engines };
        if seed % 5 < 4 {
            scenario.repeat_rows(&mut dice);
            scenario.key_count *= (seed % 2) as usize;
        }
        if seed % 5 > 2 {
            scenario.add_window(&mut dice);
        }
        scenario
    }

    pub fn repeat_rows(&mut self, dice: &mut Dice) {
        self.keys_may_repeat = true;
        for (side, rows) in self.rows.iter_mut().enumerate() {
            for mut row in rows.clone() {
                for _ in 0..dice.pick(&[0, 0, 1, 2]) {
                    if dice.one_in(2) {
                        let at = dice.rng.usize(self.key_count..row.len());
                        row[at] = dice.value(self.columns[at].types[side]);
                    }
                    rows.push(row.clone());
                }
            }
            dice.rng.shuffle(rows);
        }
    }

    pub fn add_window(&mut self, dice: &mut Dice) {
        let rule = dice.pick(&[json!({}), json!({"ignore": true})]);
        self.columns.push(Column { name: TIME.into(), types: ["int"; 2], rule });
        for row in self.rows.iter_mut().flatten() {
            row.push((!dice.one_in(8)).then(|| dice.rng.u8(..4).to_string()));
        }
        self.window = Some(dice.pick(&[[Some(2), None], [None, Some(3)], [Some(1), Some(3)]]));
    }

    /// Where the column with this name is.
    pub fn place(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name == name)
    }

    pub fn table(&self, rows: &Sides, side: usize) -> Table {
        let columns = self.columns.iter().map(|column| format!("{} {}", column.name, column.types[side])).collect();
        Table { columns, rows: rows[side].clone() }
    }

    /// The settings that say which rows pair and which values match.
    pub fn matching(&self) -> Value {
        let rules: Vec<_> =
            self.columns.iter().map(|column| merged(json!({"column_names": [column.name]}), &column.rule)).collect();
        let keys = Vec::from_iter(self.columns[..self.key_count].iter().map(|key| &key.name));
        let pairing = match self.has_totals {
            true => json!({"primary_keys": null, "totals": {"by": keys, "sum": [AMOUNT]}}),
            false => {
                json!({"primary_keys": keys, "duplicate_keys": if self.keys_may_repeat { "pair" } else { "error" }})
            }
        };
        merged(pairing, &json!({"rules": rules, "allow_empty": true}))
    }

    /// The whole configuration, for the tables `a` and `b` in the lab.
    pub fn config(&self, lab: &Lab, engines: [Engine; 2], strategy: &str) -> Value {
        let settings = json!({
            "strategy": strategy,
            "fetch_undecided": 1000,
            "window": self.window.map(|[since, until]| json!({"column": TIME, "since": since, "until": until})),
            "segments": self.segments,
            "recheck": self.rows_after_wait.as_ref().map(|_| json!({})),
        });
        let mut config = lab.config(engines, merged(self.matching(), &settings));
        if let Some((percentage, seed)) = self.sample {
            config["sample_fraction"] = json!(percentage as f64 / 100.0);
            config["sample_seed"] = json!(seed);
        }
        for (side, is_filtered) in ["source", "target"].into_iter().zip(self.is_filtered) {
            if is_filtered {
                config[side]["where"] = json!(format!("{FILTER} = 1 OR {FILTER} > 1"));
            }
        }
        config
    }
}
