//! Paragraphs and tables that fit a terminal.

use super::line::{Line, Tone};

/// The spaces before a table, and between its columns.
pub const GAP: usize = 2;

/// What the text is written for.
#[derive(Clone, Copy)]
pub struct Screen {
    /// `None` where the text goes to a file or a pipe, whose lines may be of any length.
    pub width: Option<usize>,
    pub has_colour: bool,
}

pub struct Page {
    pub width: usize,
    has_colour: bool,
    text: String,
}

pub struct TableColumn {
    pub title: Line,
    pub width: usize,
    pub aligns_right: bool,
}

impl TableColumn {
    /// A column that is wide enough for its title and all its cells.
    pub fn holding<'a>(title: Line, cells: impl IntoIterator<Item = &'a Line>) -> Self {
        let width = cells.into_iter().map(Line::width).fold(title.width(), usize::max);
        Self { title, width, aligns_right: false }
    }
}

/// The width of a table of columns that are this wide.
pub fn table_width(widths: impl IntoIterator<Item = usize>) -> usize {
    widths.into_iter().map(|width| GAP + width).sum()
}

/// Narrows the widest of these columns, until they take no more than `room`.
pub fn narrow(columns: &mut [TableColumn], room: usize) {
    let widest = columns.iter().map(|column| column.width).max().unwrap_or(0);
    let fits = |cap: &usize| table_width(columns.iter().map(|column| column.width.min(*cap))) <= room;
    let cap = (1..=widest).rev().find(fits).unwrap_or(1);
    columns.iter_mut().for_each(|column| column.width = column.width.min(cap));
}

impl Page {
    pub fn new(screen: Screen) -> Self {
        const NARROWEST: usize = 20;
        let width = screen.width.map_or(usize::MAX, |width| width.max(NARROWEST));
        Self { width, has_colour: screen.has_colour, text: String::new() }
    }

    pub fn finish(self) -> String {
        self.text.trim_end().to_owned()
    }

    fn line(&mut self, line: &Line) {
        self.text += &line.painted(self.has_colour);
        self.text.push('\n');
    }

    pub fn blank(&mut self) {
        self.text.push('\n');
    }

    /// Writes `text` after `lead`, and its further lines below its first.
    pub fn paragraph(&mut self, lead: &Line, text: &Line) {
        let indent = Line::spaces(lead.width());
        for (at, line) in text.wrapped(self.width.saturating_sub(lead.width())).iter().enumerate() {
            let lead = if at == 0 { lead } else { &indent };
            self.line(&lead.clone().followed_by(line));
        }
    }

    pub fn heading(&mut self, text: &Line) {
        self.blank();
        self.paragraph(&Line::default(), text);
    }

    /// Writes a faint sentence below a table.
    pub fn remark(&mut self, text: &str) {
        self.paragraph(&Line::spaces(GAP), &Line::new(text, Tone::Faint));
    }

    pub fn table_head(&mut self, columns: &[TableColumn]) {
        let rule = |column: &TableColumn| {
            let width = if column.title.width() == 0 { 0 } else { column.width };
            Line::new(&"─".repeat(width), Tone::Faint)
        };
        self.table_row(columns, &Vec::from_iter(columns.iter().map(|column| column.title.cut(column.width))));
        self.table_row(columns, &Vec::from_iter(columns.iter().map(rule)));
    }

    /// A cell that is wider than its column takes more lines.
    pub fn table_row(&mut self, columns: &[TableColumn], cells: &[Line]) {
        let cells = Vec::from_iter(columns.iter().zip(cells).map(|(column, cell)| cell.wrapped(column.width)));
        for at in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
            let mut line = Line::default();
            for (column, lines) in columns.iter().zip(&cells) {
                let text = lines.get(at).cloned().unwrap_or_default();
                let padding = Line::spaces(column.width.saturating_sub(text.width()));
                let cell = if column.aligns_right { padding.followed_by(&text) } else { text.followed_by(&padding) };
                line = line.followed_by(&Line::spaces(GAP)).followed_by(&cell);
            }
            self.line(&line);
        }
    }
}
