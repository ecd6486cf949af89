"use strict";

const docs = document.getElementById("docs");
// Without a validator, nothing is asked of any other host.
SwaggerUIBundle({ domNode: docs, url: docs.dataset.document, validatorUrl: null, deepLinking: true });
