//! Everything in a manifest that dbt can select, and what depends on what.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::base::error::Result;
use crate::config::dbt::manifest::{Dependencies, artifact};

/// What a selector can ask about a model, a test, a source, an exposure or any other resource.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Vertex {
    pub resource_type: String,
    pub package_name: String,
    pub name: String,
    /// For a source's table, the name of its source.
    pub source_name: String,
    /// Its package, its folders, its name and any version.
    pub fqn: Vec<String>,
    pub version: Value,
    pub tags: Vec<String>,
    pub original_file_path: String,
    /// The YAML file that describes it, as `package://path`.
    pub patch_path: Option<String>,
    pub config: Value,
    depends_on: Dependencies,
}

type Vertices = BTreeMap<String, Vertex>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Sections {
    nodes: Vertices,
    sources: Vertices,
    functions: Vertices,
    exposures: Vertices,
    metrics: Vertices,
    semantic_models: Vertices,
    saved_queries: Vertices,
    unit_tests: Vertices,
    metadata: Value,
}

pub struct Graph {
    pub project_name: Option<String>,
    pub vertices: Vertices,
    children: HashMap<String, Vec<String>>,
}

pub type Ids<'a> = BTreeSet<&'a str>;

impl Graph {
    pub fn read(manifest: &Path) -> Result<Self> {
        let Sections {
            nodes,
            sources,
            functions,
            exposures,
            metrics,
            semantic_models,
            saved_queries,
            unit_tests,
            metadata,
        } = artifact(manifest, "")?;
        let all = [nodes, sources, functions, exposures, metrics, semantic_models, saved_queries, unit_tests];
        let vertices = Vertices::from_iter(all.into_iter().flatten());
        let mut children = HashMap::<_, Vec<_>>::new();
        for (id, vertex) in &vertices {
            for parent in &vertex.depends_on.nodes {
                children.entry(parent.clone()).or_default().push(id.clone());
            }
        }
        Ok(Self { project_name: metadata["project_name"].as_str().map(String::from), vertices, children })
    }

    pub fn has(&self, id: &str) -> bool {
        self.vertices.contains_key(id)
    }

    /// These, and what they depend on through at most so many steps.
    pub fn with_ancestors<'a>(&'a self, start: &Ids<'a>, steps: usize) -> Ids<'a> {
        walk(start, steps, |id| self.vertices.get(id).into_iter().flat_map(|vertex| &vertex.depends_on.nodes))
    }

    /// These, and what depends on them through at most so many steps.
    pub fn with_descendants<'a>(&'a self, start: &Ids<'a>, steps: usize) -> Ids<'a> {
        walk(start, steps, |id| self.children.get(id).into_iter().flatten())
    }
}

fn walk<'a, I: Iterator<Item = &'a String>>(start: &Ids<'a>, steps: usize, next: impl Fn(&'a str) -> I) -> Ids<'a> {
    let mut reached = start.clone();
    let mut latest = Vec::from_iter(start.iter().copied());
    for _ in 0..steps {
        latest = latest.into_iter().flat_map(&next).map(String::as_str).filter(|id| reached.insert(id)).collect();
        if latest.is_empty() {
            break;
        }
    }
    reached
}
