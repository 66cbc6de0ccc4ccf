apiVersion: v2
name: shared
description: The templates, alert rules and dashboard that Wardround's hub and site charts have in common
type: library
version: 0.1.0
