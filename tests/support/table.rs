use chrono::{DateTime, NaiveDate, NaiveDateTime};
use veridelta::polars::prelude::*;

use super::{Engine, Lab, parquet_files};

/// Columns as "name type", in the type names of tests/cases/tables.yaml, and values as text.
#[derive(Debug, Clone)]
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Option<String>>>,
}

/// One spelling per engine, in the order of `Engine`. Empty where the engine has no such type.
fn spellings(ty: &str) -> [&'static str; 5] {
    match ty {
        "int" => ["INTEGER"; 5],
        "bigint" => ["BIGINT"; 5],
        "double" => ["DOUBLE", "DOUBLE", "DOUBLE PRECISION", "DOUBLE", "REAL"],
        "decimal" => ["DECIMAL", "DECIMAL", "NUMERIC", "DECIMAL", ""],
        "number" => ["DECIMAL", "DECIMAL", "NUMERIC", "DECIMAL", "NUMERIC"],
        "bool" => ["BOOLEAN"; 5],
        "text" => ["VARCHAR", "VARCHAR", "TEXT", "VARCHAR(400)", "TEXT"],
        "nocase" => ["", "VARCHAR COLLATE NOCASE", "TEXT COLLATE case_blind", "VARCHAR(400)", "TEXT COLLATE NOCASE"],
        "char" => ["", "", "CHAR", "CHAR", ""],
        "uuid" => ["", "UUID", "UUID", "", ""],
        "date" => ["DATE"; 5],
        "timestamp" => ["TIMESTAMP", "TIMESTAMP", "TIMESTAMP", "DATETIME(6)", "DATETIME"],
        "timestamp_ms" => ["TIMESTAMP_MS", "TIMESTAMP_MS", "TIMESTAMP(3)", "DATETIME(3)", ""],
        "timestamptz" => ["TIMESTAMPTZ", "TIMESTAMPTZ", "TIMESTAMPTZ", "", ""],
        other => panic!("unknown type {other}"),
    }
}

impl Table {
    /// Each column's name, type, and size in brackets.
    pub fn parts(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        self.columns.iter().map(|column| {
            let (name, ty) = column.rsplit_once(' ').unwrap();
            let (base, size) = ty.split_at(ty.find('(').unwrap_or(ty.len()));
            (name, base, size)
        })
    }

    pub fn fits(&self, engine: Engine) -> bool {
        self.parts().all(|(_, ty, _)| !spellings(ty)[engine as usize].is_empty())
    }

    #[track_caller]
    pub fn store(&self, lab: &Lab, engine: Engine, table: &str) {
        self.try_store(lab, engine, table).unwrap_or_else(|error| panic!("{engine:?}: {error}\n{self:?}"));
    }

    pub fn try_store(&self, lab: &Lab, engine: Engine, table: &str) -> Result<(), String> {
        if engine == Engine::Parquet {
            let path = lab.path(&format!("{table}.parquet"));
            // Small row groups put the edges of parts inside every table.
            let group_size = (self.rows.len() / 40).max(3);
            parquet_files::write(&path, &self.frame(), group_size, Default::default());
            return Ok(());
        }
        let column = |(name, ty, size)| format!("{} {}{size}", engine.identifier(name), spellings(ty)[engine as usize]);
        let columns = self.parts().map(column).collect::<Vec<_>>().join(", ");
        let charset = if engine == Engine::Mysql { "CHARACTER SET utf8mb4" } else { "" };
        let mut sql = format!("DROP TABLE IF EXISTS {table}; CREATE TABLE {table} ({columns}) {charset};");
        if columns.contains("case_blind") {
            let options = "provider = icu, locale = 'und-u-ks-level1', deterministic = false";
            sql.insert_str(0, &format!("CREATE COLLATION IF NOT EXISTS case_blind ({options});"));
        }
        let row = |row: &Vec<Option<String>>| {
            let values = row.iter().zip(self.parts()).map(|(value, (_, ty, _))| match value {
                None => "NULL".to_owned(),
                Some(word) if ty == "bool" => word.clone(),
                Some(text) => engine.literal(text),
            });
            format!("({})", values.collect::<Vec<_>>().join(", "))
        };
        if !self.rows.is_empty() {
            sql += &format!("INSERT INTO {table} VALUES {};", self.rows.iter().map(row).collect::<Vec<_>>().join(", "));
        }
        lab.load(engine, &sql)
    }

    fn frame(&self) -> DataFrame {
        let column = |(at, (name, ty, size)): (usize, (&str, &str, &str))| {
            let texts = || self.rows.iter().map(|row| row[at].as_deref());
            let cast = |dtype| Series::new(name.into(), texts().collect::<Vec<_>>()).strict_cast(&dtype).unwrap();
            let counts = |count: &dyn Fn(&str) -> i64, dtype| {
                Series::new(name.into(), texts().map(|text| text.map(count)).collect::<Vec<_>>()).cast(&dtype).unwrap()
            };
            let naive = |text: &str| text.replace(' ', "T").parse::<NaiveDateTime>().unwrap().and_utc();
            Column::from(match ty {
                "int" => cast(DataType::Int32),
                "bigint" => cast(DataType::Int64),
                "double" => cast(DataType::Float64),
                "text" => cast(DataType::String),
                "bool" => counts(&|word| (word == "true").into(), DataType::Boolean),
                "date" => counts(
                    &|text| (text.parse::<NaiveDate>().unwrap() - NaiveDate::default()).num_days(),
                    DataType::Date,
                ),
                "timestamp" => {
                    counts(&|text| naive(text).timestamp_micros(), DataType::Datetime(TimeUnit::Microseconds, None))
                }
                "timestamp_ms" => {
                    counts(&|text| naive(text).timestamp_millis(), DataType::Datetime(TimeUnit::Milliseconds, None))
                }
                "timestamptz" => counts(
                    &|text| DateTime::parse_from_rfc3339(text).unwrap().timestamp_micros(),
                    DataType::Datetime(TimeUnit::Microseconds, Some(TimeZone::UTC)),
                ),
                _ => {
                    let (precision, scale) = size.trim_matches(['(', ')']).split_once(',').unwrap();
                    cast(DataType::Decimal(precision.parse().unwrap(), scale.parse().unwrap()))
                }
            })
        };
        DataFrame::new(self.rows.len(), self.parts().enumerate().map(column).collect()).unwrap()
    }
}
