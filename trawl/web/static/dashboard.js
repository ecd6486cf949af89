// rq-dashboard sends a Requeue and shows nothing of the answer. This says what happened.
"use strict";

$(document).ajaxComplete((_event, response, { type, url }) => {
  if (type !== "POST" || !url.includes("requeue")) return;
  const count = response.responseJSON?.count;
  const requeued = count ? `Requeued ${count} ${count === 1 ? "batch" : "batches"}.` : "That has been requeued already.";
  $("#requeued").remove();
  $('<p id="requeued" role="status" class="alert fixed-bottom m-3"></p>')
    .addClass(count === undefined ? "alert-danger" : "alert-success")
    .text(count === undefined ? response.responseText || "The web app did not answer." : requeued)
    .appendTo(document.body)
    .delay(8000)
    .fadeOut();
});
