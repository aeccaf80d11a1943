fn main() {
    // `sqlx::migrate!` embeds the folder, but cannot ask for a rebuild when a file is added to it.
    println!("cargo::rerun-if-changed=migrations");
}
