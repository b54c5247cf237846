//! The flags that choose among a suite's comparisons.

use clap::Args;

#[derive(Args)]
pub struct SelectArguments {
    /// Only a suite's comparisons with these names. `*` and `?` are wildcards.
    #[arg(short, long, value_name = "NAME", num_args = 1.., value_delimiter = ',')]
    pub select: Vec<String>,
}
