//! Several files as one table.

use std::collections::HashMap;
use std::sync::Arc;

use polars::prelude::IdxSize;

use super::unreadable;
use crate::base::error::Result;
use crate::base::prose::listed;
use crate::plan::Input;
use crate::sources::parts::{Lines, Notes, SharedTable, Table};
use crate::table::frame::Batch;
use crate::table::types::{Column, Storage, Type};

/// The columns that all the files of a side share: those of the first.
#[derive(Default)]
pub struct SharedColumns {
    first_file: Option<String>,
    names: Vec<String>,
}

impl SharedColumns {
    /// For each of the shared columns, its place in this file.
    pub fn places(&mut self, file: &str, names: &[String]) -> Result<Vec<usize>> {
        if self.first_file.is_none() {
            self.names = names.to_vec();
        }
        let first_file = self.first_file.get_or_insert_with(|| file.into());
        if self.names == names {
            return Ok((0..names.len()).collect());
        }
        let mut own: HashMap<&String, usize> = names.iter().zip(0..).collect();
        let places: Option<Vec<usize>> = self.names.iter().map(|name| own.remove(name)).collect();
        places.filter(|places| places.len() == names.len()).ok_or_else(|| {
            let own = listed(names);
            let shared = listed(&self.names);
            // A row may have been taken for a header.
            unreadable(file, "its columns are not those of the first file")
                .quoting_values(format!("they are {own}, and those of '{first_file}' are {shared}"))
                .advising(
                    "If each file is a table of its own, `veridelta init --schema` writes a suite for their folder.",
                )
        })
    }

    /// For each of the shared columns, its place in a file that declares its types. It fails unless those agree with
    /// `shared`, which takes them from the first file.
    pub fn typed_places(&mut self, file: &str, own: Vec<Column>, shared: &mut Vec<Column>) -> Result<Vec<usize>> {
        let places = self.places(file, &Vec::from_iter(own.iter().map(|column| column.name.clone())))?;
        if shared.is_empty() {
            shared.clone_from(&own);
        }
        for (shared, own) in shared.iter_mut().zip(places.iter().map(|&place| &own[place])) {
            if let Storage::Spatial(system) = &own.storage {
                if let Storage::Spatial(earlier) = &shared.storage
                    && earlier != system
                {
                    let cause = format!("its column '{}' holds {system}, and {earlier} in an earlier file", own.name);
                    return Err(unreadable(file, cause));
                }
                shared.storage = own.storage.clone();
            }
            if shared.ty == Type::Null {
                shared.ty = own.ty.clone();
            } else if own.ty != shared.ty && own.ty != Type::Null {
                let spelled = |ty: &Type| {
                    if own.ty.to_string() == shared.ty.to_string() { format!("{ty:?}") } else { ty.to_string() }
                };
                let name = &own.name;
                let own = spelled(&own.ty);
                let shared = spelled(&shared.ty);
                return Err(unreadable(file, format!("its column '{name}' is {own}, and {shared} in an earlier file")));
            }
        }
        Ok(places)
    }
}

/// The parts of several tables, one table after another.
#[derive(Default)]
pub struct Union {
    /// The tables, each with the place that every shared column has in it.
    members: Vec<(SharedTable, Vec<usize>)>,
    /// For each part, the member that has it and its number there.
    parts: Vec<(usize, usize)>,
    sizes: Vec<usize>,
    pub notes: Notes,
}

impl Union {
    pub fn push(&mut self, table: impl Table + Send + 'static, places: Vec<usize>) {
        self.push_shared(Arc::new(table), places);
    }

    pub fn push_shared(&mut self, table: SharedTable, places: Vec<usize>) {
        self.parts.extend((0..table.part_sizes().len()).map(|part| (self.members.len(), part)));
        self.sizes.extend(table.part_sizes());
        self.members.push((table, places));
    }
}

impl Table for Union {
    fn part_sizes(&self) -> &[usize] {
        &self.sizes
    }

    fn read(&self, part: usize, inputs: &[&Input], rows: Option<&[IdxSize]>) -> Result<Batch> {
        let (member, part) = self.parts[part];
        let (table, places) = &self.members[member];
        with_moved(inputs, places, |inputs| table.read(part, inputs, rows))
    }

    fn lines(&self, hashed: &[&Input]) -> Option<Box<dyn Lines + '_>> {
        let members = self.members.iter().map(|(table, places)| with_moved(hashed, places, |own| table.lines(own)));
        let members: Vec<_> = members.collect::<Option<_>>()?;
        let spelling = members.first()?.spelling();
        let are_alike = members.iter().all(|member| member.spelling() == spelling);
        are_alike.then(|| Box::new(UnionLines { union: self, members }) as _)
    }

    fn digest(&self, part: usize, input: &Input) -> Result<Option<u128>> {
        let (member, part) = self.parts[part];
        let (table, places) = &self.members[member];
        with_moved(&[input], places, |inputs| table.digest(part, inputs[0]))
    }

    fn notes(&self) -> Option<&Notes> {
        Some(&self.notes)
    }

    fn is_columnar(&self) -> bool {
        self.members.iter().all(|(table, _)| table.is_columnar())
    }

    fn check_unchanged(&self) -> Result<()> {
        self.members.iter().try_for_each(|(table, _)| table.check_unchanged())
    }
}

struct UnionLines<'a> {
    union: &'a Union,
    members: Vec<Box<dyn Lines + 'a>>,
}

impl Lines for UnionLines<'_> {
    fn spelling(&self) -> String {
        self.members[0].spelling()
    }

    fn read(
        &self,
        part: usize,
        inputs: &[&Input],
        rows: Option<&[IdxSize]>,
        hashes: &mut [u64],
    ) -> Result<(Batch, usize)> {
        let (member, part) = self.union.parts[part];
        with_moved(inputs, &self.union.members[member].1, |inputs| {
            self.members[member].read(part, inputs, rows, hashes)
        })
    }
}

/// Calls `act` with the inputs at their places in one file.
fn with_moved<T>(inputs: &[&Input], places: &[usize], act: impl FnOnce(&[&Input]) -> T) -> T {
    if inputs.iter().all(|input| places[input.position] == input.position) {
        return act(inputs);
    }
    let mut moved: Vec<Input> = inputs.iter().map(|&input| input.clone()).collect();
    moved.iter_mut().for_each(|input| input.position = places[input.position]);
    act(&Vec::from_iter(&moved))
}
