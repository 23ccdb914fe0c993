//! The profile as one self-contained page.

use super::model::Profile;
use super::text;
use anyhow::Result;

pub fn render(profile: &Profile) -> Result<String> {
    let tables: Vec<_> = profile.processes.iter().map(text::tables).collect();
    let data = serde_json::to_string(&serde_json::json!({ "profile": profile, "tables": tables }))?;
    // In JSON `<` occurs only inside strings, where its escape cannot end the script element.
    Ok(include_str!("page.html")
        .replace("/*SCRIPT*/", include_str!("page.js"))
        .replace("/*DATA*/", &data.replace('<', "\\u003c")))
}
