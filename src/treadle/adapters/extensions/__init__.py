"""Extension fragments: Markdown files whose text is added to prompts."""
