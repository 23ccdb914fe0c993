//! The packages, and the Python environments that hold them.

use anyhow::Result;
use std::path::PathBuf;
use std::process::Command;
use xshell::{Shell, cmd};

const FOLDER: &str = "target/bench/packages";

#[derive(Clone, Copy)]
enum Environment {
    /// The wheels of `benches/packages/requirements.txt`.
    Wheels,
    /// conda-forge's PyTorch, whose wheel would bring gigabytes of GPU libraries.
    Torch,
}

pub struct Package {
    /// Its module in `benches/packages/jobs`.
    pub name: &'static str,
    environment: Environment,
    /// An application's threads can call it; it is no command.
    pub is_library: bool,
}

const fn wheel(name: &'static str) -> Package {
    Package { name, environment: Environment::Wheels, is_library: true }
}

pub const PACKAGES: &[Package] = &[
    wheel("sklearn"),
    wheel("lightgbm"),
    Package { name: "torch", environment: Environment::Torch, is_library: true },
    wheel("xgboost"),
    wheel("faiss"),
    wheel("numba"),
    Package { is_library: false, ..wheel("graphicsmagick") },
    wheel("pyscf"),
    wheel("finufft"),
    wheel("networkit"),
    // The runtime is not tuned on the rest, so that they show what other packages can expect.
    wheel("healpy"),
    wheel("pykdtree"),
    wheel("qulacs"),
];

impl Environment {
    /// Gives its Python.
    fn install(self, shell: &Shell) -> Result<PathBuf> {
        let folder = shell.create_dir(FOLDER)?;
        match self {
            Self::Wheels => {
                let python = folder.join("wheels/bin/python");
                if !python.exists() {
                    cmd!(shell, "python3 -m venv {folder}/wheels").run()?;
                }
                let install = ["-m", "pip", "install", "-q", "--disable-pip-version-check"];
                cmd!(shell, "{python} {install...} -r benches/packages/requirements.txt").quiet().run()?;
                Ok(python)
            }
            Self::Torch => {
                let python = folder.join("torch/bin/python");
                if !python.exists() {
                    let packages = ["pytorch-cpu=2.13", "numpy", "python=3.12"];
                    cmd!(shell, "micromamba create -q -y -p {folder}/torch -c conda-forge {packages...}").run()?;
                }
                Ok(python)
            }
        }
    }
}

impl Package {
    /// Installs the package, and gives a maker of commands that start a worker for it.
    pub fn install(&self, shell: &Shell) -> Result<impl Fn() -> Command> {
        let (python, name) = (self.environment.install(shell)?, self.name);
        let cache = shell.current_dir().join(FOLDER).join("numba-cache");
        Ok(move || cmd!(shell, "{python} benches/packages/worker.py {name}").env("NUMBA_CACHE_DIR", &cache).into())
    }
}
