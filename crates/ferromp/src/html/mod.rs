//! What the command's pages share: their head, which lets them load nothing, and their look.

pub enum Scripts {
    None,
    Inline,
}

/// `style` adds to the common one.
pub fn head(title: &'static str, scripts: Scripts, style: &'static str) -> String {
    let scripts = match scripts {
        Scripts::None => "'none'",
        Scripts::Inline => "'unsafe-inline'",
    };
    let common_style = include_str!("common.css");
    format!(include_str!("head.html"), title = title, scripts = scripts, common_style = common_style, style = style)
}
