//! One way to run the job.

use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Runtime {
    #[default]
    Own,
    Ferromp,
}

/// A variable that is `None` stays as the user's environment has it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Setting {
    pub runtime: Runtime,
    pub threads: Option<u32>,
    pub binding: Option<&'static str>,
    pub wait_policy: Option<&'static str>,
    pub schedule: Option<&'static str>,
}

impl Setting {
    pub fn on(runtime: Runtime) -> Self {
        Self { runtime, ..Self::default() }
    }

    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let values = [
            ("OMP_NUM_THREADS", self.threads.map(|threads| threads.to_string())),
            ("OMP_PROC_BIND", self.binding.map(String::from)),
            ("OMP_WAIT_POLICY", self.wait_policy.map(String::from)),
            ("OMP_SCHEDULE", self.schedule.map(String::from)),
        ];
        values.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }

    /// Whether it sets nothing but the runtime and the threads.
    pub fn is_plain(&self) -> bool {
        *self == Self { threads: self.threads, ..Self::on(self.runtime) }
    }
}

/// What there is to choose from, for one job on one machine.
#[derive(Clone, Copy, Debug)]
pub struct Space {
    /// The runtime that the job gets if nothing is changed.
    pub usual_runtime: Runtime,
    /// The team that it gets then.
    pub usual_threads: u32,
    /// The processors that one of its processes may use.
    pub cores: u32,
    /// How many MPI ranks share those.
    pub sharers: u32,
    pub can_switch: bool,
    pub listens_to_schedule: bool,
}

impl Space {
    /// The job as the user gave it.
    pub fn given(&self) -> Setting {
        Setting::on(self.usual_runtime)
    }

    /// The setting whose thread count is varied first.
    pub fn start(&self) -> Setting {
        Setting::on(if self.can_switch { Runtime::Ferromp } else { Runtime::Own })
    }

    pub fn threads(&self, setting: Setting) -> u32 {
        setting.threads.unwrap_or(self.usual_threads)
    }

    pub fn with_threads(&self, setting: Setting, threads: u32) -> Setting {
        Setting { threads: Some(threads).filter(|&threads| threads != self.usual_threads), ..setting }
    }

    /// The number of things that the user would have to change.
    pub fn changes(&self, setting: Setting) -> usize {
        setting.variables().len() + usize::from(setting.runtime != self.usual_runtime)
    }

    pub fn on_other_runtime(&self, setting: Setting) -> Option<Setting> {
        let runtime = if setting.runtime == Runtime::Own { Runtime::Ferromp } else { Runtime::Own };
        self.can_switch.then_some(Setting { runtime, ..setting })
    }

    pub fn with_each_schedule(&self, setting: Setting) -> Vec<Setting> {
        let matters = self.listens_to_schedule && self.threads(setting) > 1;
        let schedules = ["static", "guided", "dynamic", "dynamic,64"].into_iter().filter(|_| matters);
        schedules.map(|schedule| Setting { schedule: Some(schedule), ..setting }).collect()
    }

    /// One thread waits for nobody, and has no team to place.
    pub fn with_each_binding_and_wait(&self, setting: Setting) -> Vec<Setting> {
        let threads = self.threads(setting);
        if threads == 1 {
            return Vec::new();
        }
        let bound = |binding| Setting { binding: Some(binding), ..setting };
        let waiting = |policy| Setting { wait_policy: Some(policy), ..setting };
        let mut settings = vec![bound("spread"), waiting("passive"), waiting("active")];
        // A team that fills the machine is placed alike by both.
        settings.extend((threads < self.cores).then(|| bound("close")));
        settings
    }

    /// The setting with one of its changes taken back, for each of them.
    pub fn simplifications(&self, setting: Setting) -> Vec<Setting> {
        let mut simpler = vec![
            Setting { runtime: self.usual_runtime, ..setting },
            Setting { threads: None, ..setting },
            Setting { binding: None, ..setting },
            Setting { wait_policy: None, ..setting },
            Setting { schedule: None, ..setting },
        ];
        simpler.retain(|&other| other != setting);
        simpler
    }

    /// The setting in words.
    pub fn label(&self, setting: Setting) -> String {
        let runtime = if setting.runtime == Runtime::Own { "own runtime" } else { "Ferromp" };
        let others = Setting { threads: None, ..setting }.variables().into_iter();
        let others: String = others.map(|(name, value)| format!(", {name}={value}")).collect();
        let given = if setting == self.given() { " (as given)" } else { "" };
        format!("{runtime}, {}{others}{given}", threads_in_words(self.threads(setting)))
    }
}

pub fn threads_in_words(threads: u32) -> String {
    format!("{threads} thread{}", if threads == 1 { "" } else { "s" })
}
