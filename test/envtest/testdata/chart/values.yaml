# A new release changes a selector, a Job, a claim template and an immutable ConfigMap.
release: 1
# What follows can be changed in place.
level: info
debug: true
restartPolicy: Never
hook: true
database: true
uploads: false
