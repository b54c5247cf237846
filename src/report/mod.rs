//! The files that a run leaves behind.

mod destinations;
pub mod discrepancies;
pub mod html;
pub mod markdown;
pub mod otel;
mod staging;
pub mod text_rows;

pub use destinations::Destinations;
pub use staging::Staging;

/// Where the JSON Schema of an output is published. Scripts look for these addresses.
pub fn schema_url(name: &str) -> String {
    format!("https://veridelta.github.io/veridelta/schema/{name}.schema.json")
}
