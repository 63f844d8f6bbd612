"""Parse the legacy XML format into the model and serialize it again, without I/O."""
