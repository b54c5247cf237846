//! A line of coloured text, measured in a terminal's columns.

use console::Style;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::base::pair::Side;
use crate::base::prose::printable;

const ELLIPSIS: &str = "…";

/// What a run of text is, which decides its colour.
#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Plain,
    Faint,
    Strong,
    Hint,
    Pass,
    Fail,
    /// A value of this side.
    Of(Side),
    /// The part of this side's value that the other side's lacks.
    Marked(Side),
}

impl Tone {
    fn style(self) -> Style {
        let plain = Style::new().force_styling(true);
        match self {
            Self::Plain => plain,
            Self::Faint => plain.dim(),
            Self::Strong => plain.bold(),
            Self::Hint => plain.yellow(),
            Self::Pass => plain.green().bold(),
            Self::Fail => plain.red().bold(),
            Self::Of(Side::Source) => plain.red(),
            Self::Of(Side::Target) => plain.green(),
            Self::Marked(side) => Self::Of(side).style().reverse(),
        }
    }
}

/// Text gets into a line only through [`Line::and`], so none of it can act as a control sequence.
#[derive(Clone, Default, PartialEq)]
pub struct Line {
    spans: Vec<(String, Tone)>,
}

/// What a reader takes for one character.
#[derive(Clone, Copy)]
struct Glyph<'a> {
    text: &'a str,
    tone: Tone,
}

impl Line {
    pub fn new(text: &str, tone: Tone) -> Self {
        Self::default().and(text, tone)
    }

    pub fn spaces(width: usize) -> Self {
        Self::new(&" ".repeat(width), Tone::Plain)
    }

    /// The line with more text at its end.
    pub fn and(mut self, text: &str, tone: Tone) -> Self {
        let text = printable(text);
        match self.spans.last_mut() {
            _ if text.is_empty() => {}
            Some((last, last_tone)) if *last_tone == tone => last.push_str(&text),
            _ => self.spans.push((text, tone)),
        }
        self
    }

    pub fn followed_by(self, other: &Self) -> Self {
        other.spans.iter().fold(self, |line, (text, tone)| line.and(text, *tone))
    }

    pub fn width(&self) -> usize {
        self.glyphs().map(|glyph| glyph.text.width()).sum()
    }

    fn glyphs(&self) -> impl Iterator<Item = Glyph<'_>> {
        self.spans.iter().flat_map(|(text, tone)| text.graphemes(true).map(|text| Glyph { text, tone: *tone }))
    }

    fn of_glyphs(glyphs: &[Glyph<'_>]) -> Self {
        glyphs.iter().fold(Self::default(), |line, glyph| line.and(glyph.text, glyph.tone))
    }

    /// The width of the start that two lines share.
    pub fn shared_width(&self, other: &Self) -> usize {
        let shared = self.glyphs().zip(other.glyphs()).take_while(|(own, other)| own.text == other.text);
        shared.map(|(glyph, _)| glyph.text.width()).sum()
    }

    /// The line, with an ellipsis in place of what is past `width`.
    pub fn cut(&self, width: usize) -> Self {
        if self.width() <= width {
            return self.clone();
        }
        let glyphs = Vec::from_iter(self.glyphs());
        Self::of_glyphs(&glyphs[..fitting(&glyphs, width.saturating_sub(1))]).and(ELLIPSIS, Tone::Faint)
    }

    /// The line, with an ellipsis in place of its first `width` columns.
    pub fn without_start(&self, width: usize) -> Self {
        let glyphs = Vec::from_iter(self.glyphs());
        Self::new(ELLIPSIS, Tone::Faint).followed_by(&Self::of_glyphs(&glyphs[fitting(&glyphs, width)..]))
    }

    /// The whole text on as many lines as it takes, broken between words where it can be.
    pub fn wrapped(&self, width: usize) -> Vec<Self> {
        let glyphs = Vec::from_iter(self.glyphs());
        let mut rest = glyphs.as_slice();
        let mut lines = Vec::new();
        loop {
            let count = fitting(rest, width).max(1);
            if count >= rest.len() {
                lines.push(Self::of_glyphs(rest));
                return lines;
            }
            let last_space = rest[..=count].iter().rposition(|glyph| glyph.text == " ");
            let (end, next) = match last_space.filter(|at| *at > 0) {
                Some(space) => (space, space + 1),
                None => (count, count),
            };
            lines.push(Self::of_glyphs(&rest[..end]));
            rest = &rest[next..];
        }
    }

    /// The text, with its colours if they are wanted, and with no spaces at its end.
    pub fn painted(&self, has_colour: bool) -> String {
        let paint = |(text, tone): &(String, Tone)| match has_colour && *tone != Tone::Plain {
            true => tone.style().apply_to(text).to_string(),
            false => text.clone(),
        };
        String::from_iter(self.spans.iter().map(paint)).trim_end_matches(' ').to_owned()
    }
}

/// How many of the first glyphs fit in this width.
fn fitting(glyphs: &[Glyph<'_>], width: usize) -> usize {
    let mut used = 0;
    let overflows = |glyph: &Glyph<'_>| {
        used += glyph.text.width();
        used > width
    };
    glyphs.iter().position(overflows).unwrap_or(glyphs.len())
}
