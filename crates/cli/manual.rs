//! Completions and manual pages, from the same definitions as `--help`.

use clap::CommandFactory;
use clap_complete::Shell;

use crate::{
    args::Cli,
    exit::{Exit, Status},
    output::print,
};

pub fn completions(shell: Shell) -> Result<Status, Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "objload", &mut script);
    print(&String::from_utf8_lossy(&script)).map(|()| Status::Ran)
}

pub fn man(name: Option<&str>) -> Result<Status, Exit> {
    let (mut command, mut page) = (Cli::command().disable_help_subcommand(true), Vec::new());
    command.build();
    let unknown = || Exit::usage("no such command; `objload --help` lists them");
    let command =
        name.map_or(Some(&command), |name| command.find_subcommand(name)).ok_or_else(unknown)?;
    clap_mangen::Man::new(command.clone()).render(&mut page).map_err(Exit::failure)?;
    print(&String::from_utf8_lossy(&page)).map(|()| Status::Ran)
}
