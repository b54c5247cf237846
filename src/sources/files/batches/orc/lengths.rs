//! Checks the lengths of a stripe's lists and maps.
//!
//! orc-rust makes room for as many items as the lengths add up to, so a damaged one would abort the process. It does check
//! the lengths of binary values, which are stored in the same way. So each list is first decoded as if it were binary.

use orc_rust::error::OrcError;
use orc_rust::proto::{Type, r#type::Kind};

use super::Fault;

/// For each list or map in these columns, outer ones first, the types of a file that has only that one, as binary.
pub fn probes(types: &[Type], columns: &[u32]) -> Vec<Vec<Type>> {
    let mut probes = Vec::new();
    let mut paths = Vec::from_iter(columns.iter().map(|&column| vec![0, column]));
    while let Some(path) = paths.pop() {
        let ty = &types[path[path.len() - 1] as usize];
        if matches!(ty.kind(), Kind::List | Kind::Map) {
            probes.push(along(types, &path));
        }
        paths.extend(ty.subtypes.iter().map(|&part| [&path[..], &[part]].concat()));
    }
    probes
}

/// The types that lead from the root along this path. The last is binary.
fn along(types: &[Type], path: &[u32]) -> Vec<Type> {
    let mut types = types.to_vec();
    for (&outer, &inner) in path.iter().zip(&path[1..]) {
        let outer = &mut types[outer as usize];
        // A map has the same lengths as a list of its keys, or of its values.
        if outer.kind() == Kind::Map {
            outer.set_kind(Kind::List);
        }
        outer.subtypes = vec![inner];
        outer.field_names = vec![inner.to_string()];
    }
    types[path[path.len() - 1] as usize].set_kind(Kind::Binary);
    types
}

/// Fails if the lengths in a probe's batch are damaged.
pub fn check<T>(batch: Result<T, OrcError>) -> Result<(), Fault> {
    match batch {
        // A list has no bytes, so no array can be built once its lengths have passed.
        Ok(_) | Err(OrcError::Arrow { .. }) => Ok(()),
        Err(OrcError::OffsetOverflow { .. }) => Err("a list or a map is too long".into()),
        Err(error) => Err(error.into()),
    }
}
