//! Which files a glob or a folder stands for, decided one name at a time, so that a disk and an object store agree.

use glob::{MatchOptions, Pattern};

use super::{partitions, suffix_of};

const WILDCARDS: [char; 3] = ['*', '?', '['];
/// How wildcards match, which is as in a shell.
const MATCHING: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };
/// The suffixes of files that are known to stand beside data, and to hold no rows. Any other file is read, or is an
/// error.
const NOTE_SUFFIXES: [&str; 7] = ["crc", "md", "md5", "sha256", "html", "pdf", "png"];
const NOTE_NAMES: [&str; 4] = ["readme", "readme.txt", "license", "license.txt"];

/// A pattern for the files within one folder.
pub struct Glob {
    /// The parts of the pattern, which follow the folder that the path itself names.
    segments: Vec<GlobPart>,
    /// The glob stands for a folder's data files, and the user wrote only the folder.
    pub is_folder: bool,
    reads_partitions: bool,
}

enum GlobPart {
    Name(String),
    Wild(Pattern),
    /// The part `**`, which matches any number of folders.
    Folders,
}

/// One way in which the folders so far can match.
#[derive(Clone, PartialEq)]
pub struct Route {
    pub next_segment: usize,
    /// The `name=value` folders that wildcards matched.
    partition: Vec<String>,
}

pub fn has_wildcards(path: &str) -> bool {
    path.contains(WILDCARDS)
}

/// Whether a file of this name is known to stand beside data, and to hold no rows.
pub fn is_note(file: &str) -> bool {
    NOTE_NAMES.contains(&file.to_ascii_lowercase().as_str()) || NOTE_SUFFIXES.contains(&suffix_of(file).as_str())
}

impl Glob {
    /// Splits a path into the folder that comes before its first wildcard, and the glob within that folder.
    pub fn parse(path: &str, reads_partitions: bool) -> Option<(&str, Self)> {
        let start = path[..path.find(WILDCARDS)?].rfind(std::path::is_separator).map_or(0, |at| at + 1);
        let segment = |text: &str| match text {
            "**" => Some(GlobPart::Folders),
            _ if has_wildcards(text) => Pattern::new(text).ok().map(GlobPart::Wild),
            _ => Some(GlobPart::Name(text.into())),
        };
        let texts = path[start..].split(std::path::is_separator).filter(|text| !text.is_empty());
        let mut segments: Vec<GlobPart> = texts.map(segment).collect::<Option<_>>()?;
        if matches!(segments.last(), Some(GlobPart::Folders)) {
            segments.push(segment("*")?);
        }
        Some((&path[..start], Self { segments, is_folder: false, reads_partitions }))
    }

    /// The glob for all the data files in a folder.
    pub fn of_folder(reads_partitions: bool) -> Self {
        let (_, everything) = Self::parse("**", reads_partitions).expect("the glob is valid");
        Self { is_folder: true, ..everything }
    }

    /// The routes with which matching starts, in the glob's own folder.
    pub fn start(&self) -> Vec<Route> {
        let mut routes = Vec::new();
        self.add(&mut routes, Route { next_segment: 0, partition: Vec::new() });
        routes
    }

    /// Adds a route. Since `**` also matches no folder at all, a route at one adds the route past it too.
    fn add(&self, routes: &mut Vec<Route>, mut route: Route) {
        while routes.iter().all(|known| known.next_segment != route.next_segment) {
            routes.push(route.clone());
            route.next_segment += usize::from(matches!(self.segments[route.next_segment], GlobPart::Folders));
        }
    }

    /// The routes that go on inside this folder. There are none if no file in it can match.
    pub fn enter(&self, routes: &[Route], folder: &str) -> Vec<Route> {
        let mut inside = Vec::new();
        // Spark reads a partition whose column starts with an underscore, and no other such folder.
        if self.is_folder && folder.starts_with('_') && !partitions::is_partition(folder) {
            return inside;
        }
        for route in routes.iter().filter(|route| route.next_segment + 1 < self.segments.len()) {
            let segment = &self.segments[route.next_segment];
            if segment.matches(folder) {
                let mut route = route.clone();
                if self.reads_partitions && !matches!(segment, GlobPart::Name(_)) && partitions::is_partition(folder) {
                    route.partition.push(folder.into());
                }
                route.next_segment += usize::from(!matches!(segment, GlobPart::Folders));
                self.add(&mut inside, route);
            }
        }
        inside.sort_by_key(|route| route.next_segment);
        inside
    }

    /// The partition of a file in the folder that these routes reach, if the file matches.
    pub fn accept(&self, routes: &[Route], file: &str) -> Option<Vec<String>> {
        let route = routes.iter().find(|route| route.next_segment + 1 == self.segments.len())?;
        let is_match = self.segments[route.next_segment].matches(file) && !self.leaves_out(file);
        is_match.then(|| route.partition.clone())
    }

    /// The partition of the file at a path within the glob's folder, if the file matches.
    pub fn accept_path(&self, path: &str) -> Option<Vec<String>> {
        let mut names = path.split('/');
        let file = names.next_back()?;
        self.accept(&names.fold(self.start(), |routes, folder| self.enter(&routes, folder)), file)
    }

    /// The names that these routes spell out, and whether any other name can match too.
    pub fn next_names(&self, routes: &[Route]) -> (Vec<&str>, bool) {
        let spelled = routes.iter().filter_map(|route| match &self.segments[route.next_segment] {
            GlobPart::Name(name) => Some(name.as_str()),
            _ => None,
        });
        let spelled = Vec::from_iter(spelled);
        let has_wildcard = spelled.len() < routes.len();
        (spelled, has_wildcard)
    }

    pub fn is_recursive(&self, routes: &[Route]) -> bool {
        routes.iter().any(|route| matches!(self.segments[route.next_segment], GlobPart::Folders))
    }

    fn leaves_out(&self, file: &str) -> bool {
        if !self.is_folder {
            // Such as the `_SUCCESS` that Spark leaves.
            return file.starts_with('_') && !file.contains('.');
        }
        file.starts_with('_') || is_note(file)
    }
}

impl GlobPart {
    fn matches(&self, name: &str) -> bool {
        match self {
            Self::Name(own) => own == name,
            Self::Wild(pattern) => name != ".." && pattern.matches_with(name, MATCHING),
            Self::Folders => !name.starts_with('.'),
        }
    }
}
