"""Python manifests, source trees and documented code."""
