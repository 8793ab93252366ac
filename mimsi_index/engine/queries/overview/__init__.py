"""What a collection holds, before anyone has answered: its topics, duplicates and outliers."""
